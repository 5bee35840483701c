// What the bindings need of an array library: to view its arrays, and to make new ones.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <nanobind/nanobind.h>

#include "tilework/tensor.hpp"

namespace tilework::python {

namespace nb = nanobind;

/// A value that the caller passed, with the names that errors give it.
struct Argument {
    std::string_view operation;
    std::string_view name;
    nb::handle value;
    /// Only filters and masks have this. They may hold one of `filter_types`, whose name is then put here.
    std::string_view* filter_type = nullptr;
    /// Only lengths and indices do.
    bool takes_int64 = false;
    /// For elements of a wrong type.
    const char* remedy = "convert it to a floating-point type, int8 or uint8; offsets and what is added to a "
                         "product may also be int32";

    /// "gemm: out is read-only"
    [[nodiscard]] std::string message(std::string_view complaint) const;
    /// Raises TypeError: "gemm: a has type list; it must be an array".
    [[noreturn]] void refuse_type(std::string_view accepted) const;
    /// Raises TypeError for an array whose element type tilework lacks.
    [[noreturn]] void refuse_elements(std::string_view elements) const;
};

enum class Access : std::uint8_t { read, write };

struct Array {
    Tensor tensor;
    /// Keeps the memory alive.
    nb::object owner;
    /// The stream on which its library uses and frees a GPU array, if the library tells.
    std::optional<Stream> stream = std::nullopt;
};

/// How a dense result lies in memory: row-major, except that one axis may come last, but for `staying`
/// others.
struct Order {
    std::optional<int> last_axis = std::nullopt;
    int staying = 0;

    /// Extents, or any other values for each axis, in the order of memory.
    [[nodiscard]] Dimensions stored(const Dimensions& values) const;
    /// The inverse of `stored`.
    [[nodiscard]] Dimensions shown(const Dimensions& values) const;
    /// Takes a tensor of the stored shape.
    [[nodiscard]] Tensor view(const Tensor& stored) const;
};

class Framework {
public:
    virtual ~Framework() = default;

    /// Views an array. Its contents are ready for work on its own stream, or else on its device's default
    /// one.
    [[nodiscard]] virtual Array borrow(const Argument& argument, Access access) const = 0;

    /// Dense, uninitialised memory on `device`, where the array `like` is.
    [[nodiscard]] virtual Array allocate(nb::handle like, Device device, const Dimensions& shape,
                                         DType dtype) const = 0;

    /// Whether `like`'s library can hold a result that is not row-major.
    [[nodiscard]] virtual bool has_strides(nb::handle /*like*/) const { return false; }

    /// As `allocate`, for such a library. By default it uses NumPy's method `transpose`.
    [[nodiscard]] virtual Array allocate_ordered(nb::handle like, Device device, const Dimensions& shape,
                                                 DType dtype, Order order) const;

    /// Turns what `allocate` gave, once written, into an array of `like`'s kind.
    [[nodiscard]] virtual nb::object publish(nb::handle /*like*/, const Array& result) const {
        return result.owner;
    }

    /// Tells the library that one of its arrays was changed in place.
    virtual void mark_written(nb::handle /*array*/) const {}
};

/// Each returns null unless `value` is one of that library's arrays. None imports the library.
const Framework* numpy_framework(nb::handle value);
const Framework* torch_framework(nb::handle value);
const Framework* dlpack_framework(nb::handle value);
const Framework* packed_framework(nb::handle value);

/// Whether PyTorch must see a call with these arguments: to differentiate, cast, trace or distribute it.
bool needs_torch_dispatcher(const nb::tuple& arguments, nb::handle operands);

/// The first of the above that takes `value`.
const Framework* framework_of(nb::handle value);

/// Raises TypeError unless the argument is an array.
const Framework& required_framework(const Argument& argument);

/// A module's attribute, or None unless the caller has imported the module.
nb::object loaded_attribute(const char* module, const char* attribute);

bool is_instance_of(nb::handle value, const char* module, const char* type_name);

nb::tuple to_tuple(const Dimensions& shape);

} // namespace tilework::python
