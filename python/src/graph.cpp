// The graph's nodes, the rewriter's results, and the calls that it writes.
#include "graph.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "call.hpp"
#include "options.hpp"
#include "tilework/graph.hpp"
#include "xla.hpp"

namespace tilework::python {
namespace {

using namespace nb::literals;
using graph::Node;
using Graph = std::vector<Node>;

/// Python spells an extent as a tuple of its factor and its symbols.
graph::Extent read_extent(nb::handle value) {
    return {nb::cast<std::int64_t>(value[0]), nb::cast<std::vector<int>>(value[1])};
}

nb::list show(const graph::Shape& shape) {
    nb::list extents;
    for (const graph::Extent& extent : shape) {
        extents.append(nb::make_tuple(extent.factor, extent.symbols));
    }
    return extents;
}

template <class T>
void read_field(nb::handle source, const char* name, T& field) {
    field = nb::cast<T>(source.attr(name));
}

void read_convolution(nb::handle source, graph::Convolution& conv) {
    read_field(source, "x_axes", conv.x_axes);
    read_field(source, "w_axes", conv.w_axes);
    read_field(source, "y_axes", conv.y_axes);
    read_field(source, "stride", conv.stride);
    read_field(source, "padding", conv.padding);
    read_field(source, "padding_after", conv.padding_after);
    read_field(source, "dilation", conv.dilation);
    read_field(source, "output_padding", conv.output_padding);
    read_field(source, "groups", conv.groups);
    read_field(source, "transposed", conv.transposed);
}

/// From a `tilework._graph.Node`.
Node read_node(nb::handle source) {
    Node node;
    read_field(source, "kind", node.kind);
    read_field(source, "name", node.name);
    read_field(source, "inputs", node.inputs);
    if (const auto dtype = nb::cast<std::optional<std::string>>(source.attr("dtype"))) {
        node.is_mask = *dtype == "bool";
        node.dtype = node.is_mask ? DType::u8 : parse_dtype(*dtype);
    }
    for (const nb::handle extent : source.attr("shape")) {
        node.shape.push_back(read_extent(extent));
    }
    read_field(source, "place", node.place);
    read_field(source, "function", node.function);
    read_field(source, "number", node.number);
    read_field(source, "axes", node.axes);
    node.start = read_extent(source.attr("start"));
    const auto axes = nb::cast<std::vector<graph::Axes>>(source.attr("contraction"));
    node.contraction = {axes.at(0), axes.at(1), axes.at(2), axes.at(3)};
    if (const nb::object conv = source.attr("convolution"); !conv.is_none()) {
        read_convolution(conv, node.convolution);
    }
    node.precision = parse_precision(nb::cast<std::string>(source.attr("precision")));
    read_field(source, "fast_accumulation", node.fast_accumulation);
    read_field(source, "is_output", node.is_output);
    read_field(source, "has_effects", node.has_effects);
    read_field(source, "obstacle", node.obstacle);
    return node;
}

nb::tuple rewrite(const nb::list& nodes) {
    Graph all;
    for (const nb::handle node : nodes) {
        all.push_back(read_node(node));
    }
    const graph::Rewrite result = graph::rewrite(all);
    return nb::make_tuple(result.fusions, result.remarks, result.order, describe(all, result),
                          draw(all, result));
}

/// A call, and the arrays of one run of it.
class Borrowed {
public:
    Borrowed(const graph::Call& fused, const nb::list& inputs, const nb::list& outputs, nb::handle device)
        : call("fused call", "a", inputs[0]), fused_(fused),
          device_(read_device(call.argument("device", device))) {
        for (const nb::handle input : inputs) {
            inputs_.push_back(inputs_.empty() ? call.first() : call.input("an input", input));
        }
        for (const nb::handle output : outputs) {
            outputs_.push_back(outputs_.empty()
                                   ? call.output(output, {}, DType::f32, {})
                                   : call.borrow(call.argument("an output", output), Access::write));
        }
    }

    [[nodiscard]] Plan plan() const { return fused_.plan(inputs_, outputs_, device_); }

    Call call;

private:
    const graph::Call& fused_;
    std::optional<Device> device_;
    std::vector<Tensor> inputs_;
    std::vector<Tensor> outputs_;
};

} // namespace

void bind_graph(nb::module_& module) {
    using enum graph::Kind;
    nb::enum_<graph::Kind> kinds(module, "Kind");
    kinds.value("input", input)
        .value("constant", constant)
        .value("dot", dot)
        .value("conv", graph::Kind::conv);
    kinds.value("reshape", reshape).value("transpose", transpose).value("broadcast", broadcast);
    kinds.value("slice", slice).value("convert", convert).value("elementwise", elementwise).value("sum", sum);
    kinds.value("max", graph::Kind::max).value("loop", loop).value("other", other);
    nb::class_<graph::View>(module, "View")
        .def_ro("node", &graph::View::node)
        .def_prop_ro("split", [](const graph::View& view) { return show(view.split); })
        .def_ro("order", &graph::View::order)
        .def_prop_ro("shape", [](const graph::View& view) { return show(view.shape); })
        .def_prop_ro("dtype", [](const graph::View& view) { return name(view.dtype); });
    nb::class_<graph::Fusion>(module, "Fusion")
        .def_ro("product", &graph::Fusion::product)
        .def_ro("call", &graph::Fusion::call)
        .def_ro("inputs", &graph::Fusion::inputs)
        .def_ro("outputs", &graph::Fusion::outputs)
        .def_ro("overwrites", &graph::Fusion::overwrites)
        .def_ro("prologue", &graph::Fusion::prologue)
        .def_ro("epilogue", &graph::Fusion::epilogue);
    nb::class_<graph::Remark>(module, "Remark")
        .def_ro("product", &graph::Remark::product)
        .def_ro("node", &graph::Remark::node)
        .def_ro("reason", &graph::Remark::reason);
    module.def("rewrite", rewrite);
    nb::class_<graph::Call>(module, "FusedCall")
        .def(nb::init<std::string_view>())
        .def(
            "run",
            [](const graph::Call& fused, const nb::list& inputs, const nb::list& outputs, nb::handle device) {
                Borrowed arrays(fused, inputs, outputs, device);
                arrays.call.run([&] { return arrays.plan(); });
            },
            "inputs"_a, "outputs"_a, "device"_a.none())
        .def(
            "plan",
            [](const graph::Call& fused, const nb::list& inputs, const nb::list& outputs, nb::handle device) {
                return Borrowed(fused, inputs, outputs, device).plan();
            },
            "inputs"_a, "outputs"_a, "device"_a.none());
    module.def("dtype_number", [](std::string_view dtype) { return static_cast<int>(parse_dtype(dtype)); });
    module.attr("xla_entry") = reinterpret_cast<std::uintptr_t>(&run_for_xla);
}

} // namespace tilework::python
