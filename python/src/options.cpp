// Reads the arguments that are not arrays.
#include "options.hpp"

#include <nanobind/stl/string_view.h>

#include "tilework/error.hpp"

namespace tilework::python {

std::optional<double> as_number(nb::handle value) {
    const bool is_plain = PyFloat_Check(value.ptr()) != 0 || PyLong_Check(value.ptr()) != 0;
    // NumPy's complex scalars would convert too, by dropping a part.
    if (!is_plain && (!nb::hasattr(value, "__float__") || framework_of(value) != nullptr ||
                      is_instance_of(value, "numpy", "complexfloating"))) {
        return std::nullopt;
    }
    const double number = PyFloat_AsDouble(value.ptr());
    if (PyErr_Occurred() != nullptr) {
        throw nb::python_error();
    }
    return number;
}

double read_number(const Argument& argument) {
    if (const auto number = as_number(argument.value)) {
        return *number;
    }
    argument.refuse_type("a real number");
}

std::int64_t read_count(const Argument& argument) {
    const nb::handle value = argument.value;
    if (PyIndex_Check(value.ptr()) == 0 || nb::isinstance<nb::bool_>(value) || !as_number(value)) {
        argument.refuse_type("an integer");
    }
    std::int64_t count = 0;
    if (!nb::try_cast(nb::int_(value), count) || count < 0) {
        const std::string text = nb::str(value).c_str();
        throw InvalidArgument(
            argument.message("is " + text + "; it must not be negative, and must fit in 63 bits"));
    }
    return count;
}

bool read_flag(const Argument& argument) {
    if (!nb::isinstance<nb::bool_>(argument.value) && !is_instance_of(argument.value, "numpy", "bool_")) {
        argument.refuse_type("True or False");
    }
    return PyObject_IsTrue(argument.value.ptr()) == 1;
}

std::string_view read_text(const Argument& argument) {
    std::string_view text;
    if (!argument.value.is_none() && !nb::try_cast(argument.value, text)) {
        argument.refuse_type("a string");
    }
    return text;
}

Activation read_activation(const Argument& argument) {
    return argument.value.is_none() ? Activation::none : parse_activation(read_text(argument));
}

std::optional<Device> read_device(const Argument& argument) {
    const nb::handle value = argument.value;
    if (value.is_none()) {
        return std::nullopt;
    }
    if (nb::isinstance<DeviceInfo>(value)) {
        return nb::cast<const DeviceInfo&>(value).device;
    }
    if (!nb::isinstance<nb::str>(value) && !is_instance_of(value, "torch", "device")) {
        argument.refuse_type("a device's name, such as 'cpu', 'cuda:0' or 'emu:gfx942'");
    }
    return parse_device(read_text({argument.operation, argument.name, nb::str(value)}));
}

std::optional<DType> read_dtype(const Argument& argument) {
    const nb::handle value = argument.value;
    if (value.is_none()) {
        return std::nullopt;
    }
    // The name "float" is ambiguous, but every library takes the Python type to mean f64.
    if (value.is(nb::handle(&PyFloat_Type))) {
        return DType::f64;
    }
    if (!value.is_type() && !nb::isinstance<nb::str>(value) && !is_instance_of(value, "torch", "dtype") &&
        !is_instance_of(value, "numpy", "dtype")) {
        argument.refuse_type("an element type, such as 'f32', numpy.float32 or torch.float32");
    }
    const nb::str name = value.is_type() ? nb::str(value.attr("__name__")) : nb::str(value);
    return parse_dtype(read_text({argument.operation, argument.name, name}));
}

} // namespace tilework::python
