// Any other library's arrays, exchanged through `__dlpack__`. tilework/_producers.py knows the libraries.
#include <memory>
#include <utility>
#include <vector>

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "dlpack_types.hpp"
#include "framework.hpp"
#include "tilework/error.hpp"

namespace tilework::python {
namespace {

nb::module_ producers() {
    return nb::module_::import_("tilework._producers");
}

/// As the stream of `__dlpack__`, it leaves the array ready on the producer's own stream.
constexpr int no_ordering = -1;

/// As `__dlpack__` takes it. For CUDA the protocol forbids 0 as ambiguous, and for ROCm it forbids 1.
int default_stream(Device device) {
    return device.kind == DeviceKind::cuda ? 1 : 0;
}

Device device_of(const Argument& argument) {
    const auto [type, index] = nb::cast<std::pair<int, int>>(argument.value.attr("__dlpack_device__")());
    return from_dlpack(DLDevice{static_cast<DLDeviceType>(type), index}, argument);
}

template <class Managed>
const Managed* open_capsule(nb::handle capsule, const char* name) {
    if (PyCapsule_IsValid(capsule.ptr(), name) == 0) {
        return nullptr;
    }
    return static_cast<const Managed*>(PyCapsule_GetPointer(capsule.ptr(), name));
}

/// The capsule stays unconsumed, so that dropping it releases the array.
Tensor view_capsule(nb::handle capsule, const Argument& argument, Access access) {
    const auto* versioned = open_capsule<DLManagedTensorVersioned>(capsule, "dltensor_versioned");
    const auto* legacy = open_capsule<DLManagedTensor>(capsule, "dltensor");
    if (legacy == nullptr && (versioned == nullptr || versioned->version.major != DLPACK_MAJOR_VERSION)) {
        argument.refuse_type("an array whose __dlpack__ returns a capsule of DLPack 0 or 1");
    }
    // A legacy capsule cannot say that writing is allowed, and JAX's immutable arrays come in one.
    constexpr auto not_writable = DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED;
    if (access == Access::write && (legacy != nullptr || (versioned->flags & not_writable) != 0)) {
        throw InvalidArgument(argument.message("is read-only"));
    }
    return legacy != nullptr ? from_dlpack(legacy->dl_tensor, argument)
                             : from_dlpack(versioned->dl_tensor, argument, versioned->flags);
}

/// Memory of tilework's own, held by an object that has `__dlpack__`.
Array allocate_exportable(Device device, const Dimensions& shape, DType dtype) {
    const nb::dlpack::dtype elements{static_cast<std::uint8_t>(result_type(dtype).code),
                                     static_cast<std::uint8_t>(size_in_bits(dtype)), 1};
    const std::vector<std::size_t> extents(shape.begin(), shape.end());
    auto bytes = static_cast<std::size_t>(size_in_bytes(dtype));
    for (const std::size_t extent : extents) {
        if (__builtin_mul_overflow(bytes, extent, &bytes)) {
            throw std::bad_alloc();
        }
    }
    auto buffer = std::make_unique<Buffer>(device, bytes);
    const Tensor tensor(buffer->data(), dtype, shape, device);
    const nb::capsule owner(buffer.release(), [](void* held) noexcept { delete static_cast<Buffer*>(held); });
    return {tensor, nb::ndarray<nb::array_api>(tensor.data(), extents.size(), extents.data(), owner, nullptr,
                                               elements, dlpack_device_type(device), device.index)
                        .cast()};
}

class Producer final : public Framework {
public:
    [[nodiscard]] Array borrow(const Argument& argument, Access access) const override {
        std::optional<Stream> own_stream;
        std::optional<int> export_stream;
        if (const Device device = device_of(argument); device.kind != DeviceKind::cpu) {
            const nb::object handle = producers().attr("current_stream")(argument.value);
            if (!handle.is_none()) {
                own_stream = reinterpret_cast<Stream>(nb::cast<std::uintptr_t>(handle));
            }
            export_stream = own_stream ? no_ordering : default_stream(device);
        }
        const nb::object capsule = producers().attr("export")(
            argument.value, export_stream, nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION));
        return {view_capsule(capsule, argument, access), capsule, own_stream};
    }

    [[nodiscard]] Array allocate(nb::handle like, Device device, const Dimensions& shape,
                                 DType dtype) const override {
        const nb::object array = producers().attr("empty")(like, to_tuple(shape), result_type(dtype).name);
        if (array.is_none()) {
            return allocate_exportable(device, shape, dtype);
        }
        return {borrow({"empty", "the result", array}, Access::read).tensor, array};
    }

    [[nodiscard]] bool has_strides(nb::handle like) const override {
        return nb::cast<bool>(producers().attr("has_strides")(like));
    }

    [[nodiscard]] nb::object publish(nb::handle like, const Array& result) const override {
        return producers().attr("adopt")(like, result.owner);
    }
};

} // namespace

const Framework* dlpack_framework(nb::handle value) {
    static const Producer producer;
    return nb::hasattr(value, "__dlpack__") && nb::hasattr(value, "__dlpack_device__") ? &producer : nullptr;
}

} // namespace tilework::python
