// Checks each node's inputs, axes and shape against its kind.
#include "graph/checks.hpp"

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "graph/frames.hpp"
#include "graph/functions.hpp"
#include "tilework/error.hpp"

namespace tilework::graph::detail {
namespace {

class NodeCheck {
public:
    NodeCheck(std::span<const Node> graph, std::size_t index)
        : graph_(graph), index_(index), node_(graph[index]) {}

    void run() const {
        for (const int input : node_.inputs) {
            require(input >= 0 && std::cmp_less(input, index_), "its inputs must be earlier nodes");
        }
        for (const Extent& extent : node_.shape) {
            require(extent.factor >= 0 && std::ranges::is_sorted(extent.symbols),
                    "an extent must not be negative, and its symbols must ascend");
        }
        require(!node_.is_mask || node_.dtype == DType::u8, "a mask must be u8");
        if (!node_.obstacle.empty() || node_.kind == Kind::loop || node_.kind == Kind::other) {
            return;
        }
        const std::size_t arity = wanted_inputs();
        require(node_.inputs.size() == arity, tilework::detail::text("it needs ", arity, " inputs"));
        const auto is_typed = [&](int input) { return graph_[input].dtype.has_value(); };
        if (arity > 0 && node_.dtype && std::ranges::all_of(node_.inputs, is_typed)) {
            check_shape(graph_[node_.inputs.front()], graph_[node_.inputs.back()].shape);
        }
    }

private:
    void require(bool holds, const std::string& rule) const {
        if (!holds) {
            throw InvalidArgument(
                tilework::detail::text("rewrite: node ", index_, " (", node_.name, "): ", rule));
        }
    }

    [[nodiscard]] std::size_t wanted_inputs() const {
        if (node_.kind == Kind::elementwise) {
            const Function* function = find_function(node_.function);
            return function == nullptr ? node_.inputs.size() : function->arity;
        }
        const bool is_product = node_.kind == Kind::dot || node_.kind == Kind::conv;
        return is_product ? 2 : node_.kind == Kind::input || node_.kind == Kind::constant ? 0 : 1;
    }

    void check_axes(const Axes& axes, std::size_t rank, std::size_t count) const {
        require(axes.size() == count && other_axes(rank, axes).size() + count == rank,
                tilework::detail::text("it needs ", count, " different axes below ", rank));
    }

    void check_equal(const Shape& found, const Shape& wanted) const {
        const auto may_equal = [](const Extent& x, const Extent& y) {
            return x.factor == y.factor || !x.symbols.empty() || !y.symbols.empty();
        };
        require(std::ranges::equal(found, wanted, may_equal),
                tilework::detail::text("the extents ", to_text(found), " must be ", to_text(wanted)));
    }

    void check_dot(const Shape& a, const Shape& b) const {
        const auto& [a_batch, b_batch, a_summed, b_summed] = node_.contraction;
        for (auto [axes, summed, rank] :
             {std::tuple(a_batch, a_summed, a.size()), std::tuple(b_batch, b_summed, b.size())}) {
            axes.insert(axes.end(), summed.begin(), summed.end());
            check_axes(axes, rank, axes.size());
        }
        check_equal(along(b, b_batch), along(a, a_batch));
        check_equal(along(b, b_summed), along(a, a_summed));
        check_equal(node_.shape, shape_of_dot(node_.contraction, a, b));
    }

    void check_conv(const Shape& x, const Shape& w) const {
        const Convolution& conv = node_.convolution;
        const std::size_t rank = node_.shape.size();
        require(rank >= 3 && x.size() == rank && w.size() == rank, "its tensors need one rank, from 3 up");
        for (const Axes* axes : {&conv.x_axes, &conv.w_axes, &conv.y_axes}) {
            check_axes(*axes, rank, rank);
        }
    }

    void check_shape(const Node& first, const Shape& second) const {
        const std::size_t rank = first.shape.size();
        switch (node_.kind) {
        case Kind::dot:
            return check_dot(first.shape, second);
        case Kind::conv:
            return check_conv(first.shape, second);
        case Kind::convert:
            return check_equal(node_.shape, first.shape);
        case Kind::elementwise:
            for (const int input : node_.inputs) {
                require(graph_[input].shape.size() <= node_.shape.size(), "an input has more axes than it");
            }
            return;
        case Kind::sum:
        case Kind::max:
            return check_axes(node_.axes, rank, node_.axes.size());
        case Kind::transpose:
            check_axes(node_.axes, rank, rank);
            check_equal(node_.shape, along(first.shape, node_.axes));
            break;
        case Kind::broadcast:
            check_axes(node_.axes, node_.shape.size(), rank);
            break;
        case Kind::slice:
            check_axes(node_.axes, rank, 1);
            require(node_.shape.size() == rank, "a slice keeps its input's rank");
            break;
        default:
            check_equal({elements(node_.shape)}, {elements(first.shape)});
        }
        require(node_.dtype == first.dtype, "a view keeps its input's type");
    }

    std::span<const Node> graph_;
    std::size_t index_;
    const Node& node_;
};

} // namespace

void check_graph(std::span<const Node> graph) {
    for (std::size_t index = 0; index < graph.size(); ++index) {
        NodeCheck(graph, index).run();
    }
}

Axes other_axes(std::size_t rank, const Axes& first, const Axes& second) {
    Axes rest;
    for (int axis = 0; std::cmp_less(axis, rank); ++axis) {
        if (std::ranges::count(first, axis) + std::ranges::count(second, axis) == 0) {
            rest.push_back(axis);
        }
    }
    return rest;
}

Shape along(const Shape& shape, const Axes& axes) {
    Shape extents;
    for (const int axis : axes) {
        extents.push_back(shape[axis]);
    }
    return extents;
}

Shape shape_of_dot(const Contraction& contraction, const Shape& a, const Shape& b) {
    Shape shape = along(a, contraction.a_batch);
    for (const Shape& free : {along(a, other_axes(a.size(), contraction.a_batch, contraction.a_summed)),
                              along(b, other_axes(b.size(), contraction.b_batch, contraction.b_summed))}) {
        shape.insert(shape.end(), free.begin(), free.end());
    }
    return shape;
}

} // namespace tilework::graph::detail
