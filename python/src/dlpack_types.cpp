// Translates between tilework's tensors and DLPack's.
#include "dlpack_types.hpp"

#include <algorithm>
#include <cstddef>

#include "tilework/error.hpp"

namespace tilework::python {
namespace {

DType from_dlpack(DLDataType source, const Argument& argument) {
    const bool is_pair = source.bits == 4 && source.lanes == 2;
    const std::optional<DType> dtype = find_dtype(argument, [&](const ElementType& type) {
        return source.code == type.code && source.bits == size_in_bits(type.dtype);
    });
    if (dtype && (source.lanes == 1 || is_pair)) {
        return *dtype;
    }
    const nb::str code("DLPack code {} of {} bits");
    argument.refuse_elements(
        nb::str(nb::getattr(argument.value, "dtype", code.format(source.code, source.bits))).c_str());
}

Dimensions in_half_bytes(Dimensions strides) {
    for (int axis = 0; axis < strides.size(); ++axis) {
        // Unsigned, because an axis of one element may have any stride at all.
        strides[axis] = static_cast<std::int64_t>(2 * static_cast<std::uint64_t>(strides[axis]));
    }
    return strides;
}

/// An array of pairs, such as torch.float4_e2m1fn_x2, does not say which axis they lie along.
Tensor from_pairs(const Tensor& pairs, const Argument& argument) {
    const Dimensions& strides = pairs.strides();
    if (std::ranges::count(strides, 1) != 1) {
        throw InvalidArgument(
            argument.message("holds 4-bit pairs, so exactly one axis must have stride 1; or name "
                             "the axis with tilework.Packed"));
    }
    const auto axis = static_cast<int>(std::ranges::find(strides, 1) - strides.begin());
    return two_in_each_byte(pairs, pairs.dtype(), axis, 2 * pairs.shape()[axis], argument);
}

} // namespace

const ElementType& result_type(DType dtype) {
    if (size_in_bits(dtype) < 8) {
        throw Unsupported("a result cannot be of type " + std::string(name(dtype)) +
                          ", which is narrower than a byte");
    }
    return *std::ranges::find(element_types, dtype, &ElementType::dtype);
}

Tensor one_in_each_byte(const Tensor& bytes, DType dtype) {
    return {bytes.data(), dtype, bytes.shape(), in_half_bytes(bytes.strides()), bytes.device()};
}

Tensor two_in_each_byte(const Tensor& bytes, DType dtype, int axis, std::int64_t length,
                        const Argument& argument) {
    if (axis < 0 || axis >= bytes.rank() || length > 2 * bytes.shape()[axis]) {
        throw InvalidArgument(argument.message("no longer has the shape that it was packed with"));
    }
    if (bytes.shape()[axis] > 1 && bytes.strides()[axis] != 1 && bytes.elements() != 0) {
        throw InvalidArgument(argument.message("is packed along axis " + std::to_string(axis) +
                                               ", whose stride is " + std::to_string(bytes.strides()[axis]) +
                                               " bytes; it must be 1"));
    }
    Dimensions shape = bytes.shape();
    Dimensions strides = in_half_bytes(bytes.strides());
    shape[axis] = length;
    strides[axis] = 1;
    return {bytes.data(), dtype, shape, strides, bytes.device()};
}

Device from_dlpack(DLDevice source, const Argument& argument) {
    switch (source.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
    case kDLROCMHost:
        return {};
    case kDLCUDA:
    case kDLCUDAManaged:
        return {DeviceKind::cuda, source.device_id};
    case kDLROCM:
        return {DeviceKind::hip, source.device_id};
    default:
        throw Unsupported(argument.message("is on DLPack device type " + std::to_string(source.device_type) +
                                           "; it must be in host, CUDA or ROCm memory"));
    }
}

Tensor from_dlpack(const DLTensor& source, const Argument& argument, std::uint64_t flags) {
    const Device device = from_dlpack(source.device, argument);
    const DType dtype = from_dlpack(source.dtype, argument);
    const auto rank = static_cast<std::size_t>(source.ndim);
    const Dimensions shape(std::span(source.shape, rank));
    const void* data = static_cast<const std::byte*>(source.data) + source.byte_offset;
    const Tensor tensor =
        source.strides == nullptr
            ? Tensor(data, dtype, shape, device)
            : Tensor(data, dtype, shape, Dimensions(std::span(source.strides, rank)), device);
    if (source.dtype.lanes == 2) {
        return from_pairs(tensor, argument);
    }
    const bool is_padded =
        source.dtype.bits == 4 && (flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED) != 0;
    return is_padded ? one_in_each_byte(tensor, dtype) : tensor;
}

DLDeviceType dlpack_device_type(Device device) {
    switch (device.kind) {
    case DeviceKind::cuda:
        return kDLCUDA;
    case DeviceKind::hip:
        return kDLROCM;
    default:
        return kDLCPU;
    }
}

} // namespace tilework::python
