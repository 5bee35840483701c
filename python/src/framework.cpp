// Picks the array library for a value, and words the refusals that all of them share.
#include "framework.hpp"

#include <utility>

namespace tilework::python {

std::string Argument::message(std::string_view complaint) const {
    return std::string(operation).append(": ").append(name).append(" ").append(complaint);
}

void Argument::refuse_type(std::string_view accepted) const {
    const std::string type = nb::inst_name(value).c_str();
    throw nb::type_error(message("has type " + type + "; it must be " + std::string(accepted)).c_str());
}

void Argument::refuse_elements(std::string_view elements) const {
    throw nb::type_error(message("has elements of type " + std::string(elements) + "; " + remedy).c_str());
}

Dimensions Order::stored(const Dimensions& values) const {
    Dimensions result = values;
    for (int axis = last_axis.value_or(values.size()); axis + 1 < values.size() - staying; ++axis) {
        std::swap(result[axis], result[axis + 1]);
    }
    return result;
}

Dimensions Order::shown(const Dimensions& values) const {
    Dimensions result = values;
    for (int axis = values.size() - 1 - staying; axis > last_axis.value_or(values.size()); --axis) {
        std::swap(result[axis], result[axis - 1]);
    }
    return result;
}

Tensor Order::view(const Tensor& stored) const {
    return {stored.data(), stored.dtype(), shown(stored.shape()), shown(stored.strides()), stored.device()};
}

Array Framework::allocate_ordered(nb::handle like, Device device, const Dimensions& shape, DType dtype,
                                  Order order) const {
    const Array stored = allocate(like, device, order.stored(shape), dtype);
    Dimensions axes;
    for (int axis = 0; axis < shape.size(); ++axis) {
        axes.push_back(axis);
    }
    return {order.view(stored.tensor), stored.owner.attr("transpose")(to_tuple(order.shown(axes)))};
}

const Framework* framework_of(nb::handle value) {
    for (const auto recognise : {numpy_framework, torch_framework, dlpack_framework, packed_framework}) {
        if (const Framework* framework = recognise(value)) {
            return framework;
        }
    }
    return nullptr;
}

const Framework& required_framework(const Argument& argument) {
    const Framework* framework = framework_of(argument.value);
    if (framework == nullptr) {
        argument.refuse_type("a NumPy array, a PyTorch tensor or another DLPack producer");
    }
    return *framework;
}

nb::object loaded_attribute(const char* module, const char* attribute) {
    const nb::handle loaded = PyDict_GetItemString(PyImport_GetModuleDict(), module);
    return loaded.is_valid() ? nb::getattr(loaded, attribute, nb::none()) : nb::none();
}

bool is_instance_of(nb::handle value, const char* module, const char* type_name) {
    const nb::object type = loaded_attribute(module, type_name);
    return !type.is_none() && nb::isinstance(value, type);
}

nb::tuple to_tuple(const Dimensions& shape) {
    nb::list extents;
    for (const std::int64_t extent : shape) {
        extents.append(extent);
    }
    return nb::tuple(extents);
}

} // namespace tilework::python
