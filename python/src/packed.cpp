// `tilework.Packed`: 4-bit elements in another library's array of bytes.
#include <string>

#include "dlpack_types.hpp"
#include "framework.hpp"
#include "options.hpp"
#include "tilework/error.hpp"

namespace tilework::python {
namespace {

/// Leaves all but the meaning of the bytes to the library that holds them.
class Packed final : public Framework {
public:
    [[nodiscard]] Array borrow(const Argument& argument, Access access) const override {
        if (access == Access::write) {
            argument.refuse_type("an array of whole bytes, since it is written");
        }
        const nb::object bytes = argument.value.attr("bytes");
        const Argument held{argument.operation, argument.name, bytes};
        Array array = required_framework(held).borrow(held, access);
        if (array.tensor.dtype() != DType::u8) {
            throw nb::type_error(
                argument
                    .message("is packed in " + std::string(name(array.tensor.dtype())) + "; it must be in u8")
                    .c_str());
        }
        const nb::object dtype = argument.value.attr("dtype");
        array.tensor = two_in_each_byte(array.tensor, parse_dtype(read_text({"Packed", "dtype", dtype})),
                                        nb::cast<int>(argument.value.attr("axis")),
                                        nb::cast<std::int64_t>(argument.value.attr("length")), argument);
        return array;
    }

    [[nodiscard]] Array allocate(nb::handle like, Device device, const Dimensions& shape,
                                 DType dtype) const override {
        const nb::object bytes = like.attr("bytes");
        return required_framework({"Packed", "bytes", bytes}).allocate(bytes, device, shape, dtype);
    }

    [[nodiscard]] nb::object publish(nb::handle like, const Array& result) const override {
        const nb::object bytes = like.attr("bytes");
        return required_framework({"Packed", "bytes", bytes}).publish(bytes, result);
    }
};

} // namespace

const Framework* packed_framework(nb::handle value) {
    static const Packed packed;
    return is_instance_of(value, "tilework._packed", "Packed") ? &packed : nullptr;
}

} // namespace tilework::python
