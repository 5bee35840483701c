// DLPack's devices, types and tensors.
#include <algorithm>
#include <array>
#include <cstring>

#include "c_api/arguments.hpp"
#include "c_api/status.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::c_api {
namespace {

/// DLPack's codes for memory that the host and a GPU can both reach.
constexpr int cuda_pinned = 3;
constexpr int hip_pinned = 11;
constexpr int cuda_managed = 13;

struct TypeCode {
    DType dtype;
    std::uint8_t code;
};

constexpr auto type_codes = std::to_array<TypeCode>({
    {DType::f64, TILEWORK_FLOAT},
    {DType::f32, TILEWORK_FLOAT},
    {DType::f16, TILEWORK_FLOAT},
    {DType::bf16, TILEWORK_BFLOAT},
    {DType::e4m3, TILEWORK_E4M3},
    {DType::e5m2, TILEWORK_E5M2},
    {DType::e4m3fnuz, TILEWORK_E4M3FNUZ},
    {DType::e5m2fnuz, TILEWORK_E5M2FNUZ},
    {DType::e2m1, TILEWORK_E2M1},
    {DType::e8m0, TILEWORK_E8M0},
    {DType::i4, TILEWORK_INT},
    {DType::i8, TILEWORK_INT},
    {DType::u8, TILEWORK_UINT},
    {DType::i32, TILEWORK_INT},
    {DType::i64, TILEWORK_INT},
});

DType read_dtype(tilework_dtype given, std::string_view label) {
    if (given.lanes != 1) {
        throw InvalidArgument(
            text(label, " has a type of ", given.lanes,
                 " lanes; it must have 1, with shape and strides that count single elements"));
    }
    for (const auto [dtype, code] : type_codes) {
        if (given.code == code && given.bits == size_in_bits(dtype)) {
            return dtype;
        }
    }
    throw Unsupported(text(label, " has the type code ", int{given.code}, " with ", int{given.bits},
                           " bits; tilework.h lists the codes, and the bits of each"));
}

} // namespace

Device read_device(tilework_device device, std::string_view label) {
    switch (device.device_type) {
    case TILEWORK_CPU:
    case cuda_pinned:
    case hip_pinned:
        return {};
    case TILEWORK_CUDA:
    case cuda_managed:
    case TILEWORK_HIP:
        if (device.device_id < 0) {
            throw InvalidArgument(
                text(label, " has the device_id ", device.device_id, "; GPUs count from 0"));
        }
        return {device.device_type == TILEWORK_HIP ? DeviceKind::hip : DeviceKind::cuda, device.device_id};
    default:
        throw Unsupported(text(label, " has the device_type ", device.device_type,
                               "; it must be TILEWORK_CPU, TILEWORK_CUDA or TILEWORK_HIP"));
    }
}

Tensor read_tensor(const tilework_tensor* tensor, std::string_view label) {
    // The object may be a DLTensor, which only its bytes may be read as.
    tilework_tensor given;
    std::memcpy(&given, &required(tensor, label), sizeof given);
    if (given.ndim < 0 || given.ndim > Dimensions::max_rank) {
        throw InvalidArgument(
            text(label, " has an ndim of ", given.ndim, "; it must be from 0 to ", Dimensions::max_rank));
    }
    if (given.ndim > 0 && given.shape == nullptr) {
        refuse_null(text("the shape of ", label));
    }
    const auto rank = static_cast<std::size_t>(given.ndim);
    const Dimensions shape(std::span(given.shape, rank));
    const DType dtype = read_dtype(given.dtype, label);
    const Device device = read_device(given.device, label);
    const void* data =
        given.data == nullptr ? nullptr : static_cast<std::byte*>(given.data) + given.byte_offset;
    try {
        return given.strides == nullptr
                   ? Tensor(data, dtype, shape, device)
                   : Tensor(data, dtype, shape, Dimensions(std::span(given.strides, rank)), device);
    } catch (const InvalidArgument& error) {
        throw InvalidArgument(text(label, ": ", error.what()));
    }
}

tilework_device to_c(Device device) {
    switch (device.kind) {
    case DeviceKind::cuda:
        return {TILEWORK_CUDA, device.index};
    case DeviceKind::hip:
        return {TILEWORK_HIP, device.index};
    default:
        return {TILEWORK_CPU, 0};
    }
}

tilework_dtype to_c(DType dtype) {
    const auto bits = static_cast<std::uint8_t>(size_in_bits(dtype));
    return {std::ranges::find(type_codes, dtype, &TypeCode::dtype)->code, bits, 1};
}

void write_output(const Dimensions& extents, DType usual, int32_t* ndim, int64_t* shape,
                  tilework_dtype* dtype) {
    if (ndim != nullptr) {
        *ndim = extents.size();
    }
    if (shape != nullptr) {
        std::ranges::copy(extents, shape);
    }
    if (dtype != nullptr) {
        *dtype = to_c(usual);
    }
}

} // namespace tilework::detail::c_api
