// Runs the products that `tilework.torch` takes, with no Python code between the dispatcher and the launch.
#include "multiplier.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "dlpack_types.hpp"
#include "options.hpp"
#include "tilework/grouped_gemm.hpp"
#include "tilework/tuning.hpp"

namespace tilework::python {

using namespace nb::literals;

Multiplier::Multiplier(const std::vector<std::string>& parameters, nb::callable allocate, nb::tuple layout,
                       GemmOptions options)
    : allocate_(std::move(allocate)), layout_(std::move(layout)), options_(std::move(options)) {
    const auto find = [&](std::string_view name) -> Parameter {
        const auto found = std::ranges::find(parameters, name);
        return {name,
                found == parameters.end() ? SIZE_MAX : static_cast<std::size_t>(found - parameters.begin())};
    };
    a_ = find("a");
    b_ = find("b");
    c_ = find("c");
    scale_a_ = find("scale_a");
    scale_b_ = find("scale_b");
    offsets_ = find("offsets");
}

nb::object Multiplier::run(const nb::args& arguments, const nb::kwargs& keywords) {
    const std::optional<Tensor> a = optional_view(a_, arguments);
    const std::optional<Tensor> b = optional_view(b_, arguments);
    if (!a || !b) {
        throw nb::type_error("a product needs the arguments a and b");
    }
    const std::optional<Tensor> offsets = optional_view(offsets_, arguments);
    GemmOptions options = options_;
    options.c = optional_view(c_, arguments);
    options.scale_a.tensor = optional_view(scale_a_, arguments);
    options.scale_b.tensor = optional_view(scale_b_, arguments);
    nb::object out = result(keywords);
    const Tensor d = view("out", out);
    const auto& [plan, workspace_layout] = planned(*a, *b, offsets, d, options);
    options.stream = current_stream(a->device());
    nb::object scratch;
    if (workspace_layout) {
        scratch = allocate(*workspace_layout);
        options.workspace = {view("the workspace", scratch).data(), plan.workspace()};
    }
    const nb::gil_scoped_release released;
    if (offsets) {
        grouped_gemm(plan, *a, *b, *offsets, d, options);
    } else {
        gemm(plan, *a, *b, d, options);
    }
    return out;
}

const Multiplier::Planned& Multiplier::planned(const Tensor& a, const Tensor& b,
                                               const std::optional<Tensor>& offsets, const Tensor& d,
                                               const GemmOptions& options) {
    if (!plans_.empty() && !is_outdated(plans_.front().plan)) {
        return plans_.front();
    }
    const Plan plan = [&] {
        const nb::gil_scoped_release released;
        return offsets ? plan_grouped_gemm(a, b, *offsets, d, options) : plan_gemm(a, b, d, options);
    }();
    std::optional<nb::tuple> layout;
    if (a.device().kind != DeviceKind::cpu && plan.workspace() > 0) {
        layout = nb::make_tuple(nb::make_tuple(plan.workspace()), nb::make_tuple(1),
                                loaded_attribute("torch", "uint8"));
    }
    plans_.push_front({plan, std::move(layout)});
    return plans_.front();
}

nb::object Multiplier::allocate(const nb::tuple& layout) const {
    nb::object tensor = nb::steal(PyObject_Call(allocate_.ptr(), layout.ptr(), nullptr));
    if (!tensor.is_valid()) {
        throw nb::python_error();
    }
    return tensor;
}

nb::object Multiplier::result(const nb::kwargs& keywords) const {
    const nb::handle out = keywords.empty() ? nullptr : PyDict_GetItemString(keywords.ptr(), "out");
    return out.is_valid() && !out.is_none() ? nb::borrow(out) : allocate(layout_);
}

Tensor Multiplier::view(std::string_view name, nb::handle value) const {
    DLTensor source;
    if (exchange_.dltensor_from_py_object_no_sync(value.ptr(), &source) != 0) {
        throw nb::python_error();
    }
    return from_dlpack(source, {"gemm", name, value});
}

std::optional<Tensor> Multiplier::optional_view(Parameter parameter, const nb::args& arguments) const {
    // The dispatcher leaves out the last arguments if they have their defaults.
    if (parameter.position >= arguments.size() || arguments[parameter.position].is_none()) {
        return std::nullopt;
    }
    return view(parameter.name, arguments[parameter.position]);
}

Stream Multiplier::current_stream(Device device) const {
    Stream stream = nullptr;
    if (device.kind != DeviceKind::cpu &&
        exchange_.current_work_stream(dlpack_device_type(device), device.index, &stream) != 0) {
        throw nb::python_error();
    }
    return stream;
}

void bind_multiplier(nb::module_& module) {
    const auto construct = [](Multiplier* self, const std::vector<std::string>& parameters,
                              nb::callable allocate, nb::tuple layout, double alpha, double beta,
                              std::string_view activation, std::string_view precision, bool fast_accumulation,
                              nb::handle device) {
        GemmOptions options;
        options.alpha = alpha;
        options.beta = beta;
        options.activation = activation.empty() ? Activation::none : parse_activation(activation);
        options.precision = parse_precision(precision);
        options.fast_accumulation = fast_accumulation;
        options.device = read_device({"enable", "device", device});
        new (self) Multiplier(parameters, std::move(allocate), std::move(layout), std::move(options));
    };
    nb::class_<Multiplier>(module, "Multiplier")
        .def("__init__", construct, "parameters"_a, "allocate"_a, "layout"_a, "alpha"_a, "beta"_a,
             "activation"_a, "precision"_a, "fast_accumulation"_a, "device"_a.none())
        .def("__call__", &Multiplier::run);
}

} // namespace tilework::python
