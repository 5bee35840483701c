// Finds a product's batch, rows, columns and depth, and its factors as they lie in memory.
#include "graph/products.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/text.hpp"
#include "graph/checks.hpp"
#include "ops/gemm/types.hpp"

namespace tilework::graph::detail {
namespace {

using tilework::detail::is_byte_integer;

/// The library's scales are for single rows or columns or for so many, and for at least so much of K.
constexpr std::int64_t lines_in_a_block = 128;
constexpr std::int64_t shortest_block = 32;
/// So many products of bytes cannot wrap an i32.
constexpr std::int64_t longest_exact_sum = 32768;

/// Of the fastest digit that the frame has along an axis, or 1.
Extent least_stride(const Frame& frame, int axis) {
    std::optional<Extent> least;
    for (const Digits& digits : frame) {
        for (const Digit& digit : digits) {
            if (digit.axis == axis && (!least || quotient(*least, digit.stride))) {
                least = digit.stride;
            }
        }
    }
    return least.value_or(1);
}

class Normaliser {
public:
    Normaliser(const Flow& flow, int index)
        : flow_(flow), node_(flow[index]), product_{.node = index, .is_conv = node_.kind == Kind::conv} {}

    Product run() {
        if (!is_product(node_.kind)) {
            product_.refusal = node_.obstacle;
            return product_;
        }
        for (std::size_t side = 0; side < 2; ++side) {
            const int input = node_.inputs[side];
            product_.factors[side].values = {input, Frame(flow_[input].shape.size())};
        }
        product_.frame.resize(node_.shape.size());
        product_.refusal = product_.is_conv ? place_conv() : place_dot();
        if (product_.refusal.empty()) {
            absorb_what_precedes();
            product_.refusal = refusal_of_types(product_.factors);
        }
        return product_;
    }

private:
    [[nodiscard]] const Node& input(std::size_t side) const { return flow_[node_.inputs[side]]; }

    [[nodiscard]] std::string refusal_of_tensors() const {
        const auto is_empty = [](const Node& node) { return elements(node.shape).factor == 0; };
        if (is_empty(node_) || is_empty(input(0)) || is_empty(input(1))) {
            return "a tensor is empty";
        }
        if (input(0).is_mask || input(1).is_mask) {
            return "its factors are truth values";
        }
        return input(0).place == node_.place && input(1).place == node_.place ? "" : "it spans two devices";
    }

    std::string place_dot() {
        const auto& [a_batch, b_batch, a_summed, b_summed] = node_.contraction;
        const Shape& a = input(0).shape;
        const Shape& b = input(1).shape;
        if (along(a, a_batch) != along(b, b_batch) || along(a, a_summed) != along(b, b_summed) ||
            node_.shape != shape_of_dot(node_.contraction, a, b)) {
            return "its extents are not known to be equal";
        }
        Frame& of_a = product_.factors[0].values.frame;
        Frame& of_b = product_.factors[1].values.frame;
        int next = 0;
        const auto add_axis = [&](const Axes& in_a, const Axes& in_b, bool in_result) {
            const int axis = static_cast<int>(product_.extents.size());
            product_.extents.push_back(elements(in_a.empty() ? along(b, in_b) : along(a, in_a)));
            assign(of_a, a, in_a, axis);
            assign(of_b, b, in_b, axis);
            Axes own;
            while (in_result && own.size() < std::max(in_a.size(), in_b.size())) {
                own.push_back(next++);
            }
            assign(product_.frame, node_.shape, own, axis);
        };
        for (std::size_t index = 0; index < a_batch.size(); ++index) {
            add_axis({a_batch[index]}, {b_batch[index]}, true);
        }
        add_axis(other_axes(a.size(), a_batch, a_summed), {}, true);
        add_axis({}, other_axes(b.size(), b_batch, b_summed), true);
        product_.rank = static_cast<int>(product_.extents.size());
        add_axis(a_summed, b_summed, false);
        return product_.rank > Dimensions::max_rank ? "it has more than 6 batch axes" : refusal_of_tensors();
    }

    std::string place_conv() {
        const Convolution& conv = node_.convolution;
        const auto add_axes = [&](Frame& frame, const Shape& shape, const Axes& axes) {
            for (const int axis : axes) {
                assign(frame, shape, {axis}, static_cast<int>(product_.extents.size()));
                product_.extents.push_back(shape[axis]);
            }
        };
        product_.rank = static_cast<int>(node_.shape.size());
        add_axes(product_.frame, node_.shape, conv.y_axes);
        add_axes(product_.factors[0].values.frame, input(0).shape, conv.x_axes);
        add_axes(product_.factors[1].values.frame, input(1).shape, conv.w_axes);
        const auto is_negative = [](std::int64_t value) { return value < 0; };
        if (std::ranges::any_of(conv.padding, is_negative) ||
            std::ranges::any_of(conv.padding_after, is_negative)) {
            return "its padding is negative";
        }
        return product_.rank > 5 ? "it has more than 3 axes of pixels" : refusal_of_tensors();
    }

    [[nodiscard]] std::string refusal_of_types(const std::array<Factor, 2>& factors) const {
        const DType a = type_of(flow_[factors[0].values.node]);
        const DType b = type_of(flow_[factors[1].values.node]);
        const DType result = type_of(node_);
        const bool of_bytes = is_byte_integer(a) && is_byte_integer(b);
        if (!tilework::detail::multiplies(a, b) ||
            (product_.is_conv && !of_bytes && (a != b || !is_real(a)))) {
            return tilework::detail::text("no kernel multiplies ", name(a), " by ", name(b));
        }
        if (result == DType::i32 ? !of_bytes
                                 : !is_real(result) || (result == DType::f64) != (a == DType::f64)) {
            return tilework::detail::text("no kernel sums products of ", name(a), " in ", name(result));
        }
        const Extent terms = product_.is_conv ? elements(input(1).shape) : product_.extents[product_.depth()];
        if (of_bytes && result != DType::i32 &&
            (!terms.symbols.empty() || terms.factor > longest_exact_sum)) {
            return "its sums could pass the range of i32";
        }
        return "";
    }

    /// The second factor may be shared by a batch.
    [[nodiscard]] bool is_whole(const Placed& values, std::size_t side) const {
        const Digits axes = product_.factor_axes(static_cast<int>(side), 1);
        const std::optional<View> view = view_as(values, DType::u8, axes);
        const std::size_t first = side == 1 && !product_.is_conv ? axes.size() - 2 : 0;
        for (std::size_t axis = first; view && axis < axes.size(); ++axis) {
            if (view->shape[axis] != axes[axis].extent) {
                return false;
            }
        }
        return view.has_value();
    }

    void absorb_views(Factor& factor, std::size_t side) const {
        for (auto next = flow_.behind_view(factor.values, product_.node); next && is_whole(*next, side);
             next = flow_.behind_view(factor.values, product_.node)) {
            factor.absorbed.push_back(factor.values.node);
            factor.values = *next;
        }
    }

    [[nodiscard]] std::optional<Placed> place_input(const Placed& tensor, std::size_t index) const {
        const Node& node = flow_[tensor.node];
        const std::optional<Frame> frame = frame_of_input(node, tensor.frame, flow_[node.inputs[index]]);
        return frame ? std::optional(Placed{node.inputs[index], *frame}) : std::nullopt;
    }

    /// Looks through views, and through conversions that lose nothing.
    void set_scale(Factor& factor, Placed scale) const {
        while (true) {
            const Node& node = flow_[scale.node];
            std::optional<Placed> next = flow_.behind_view(scale, product_.node);
            if (node.kind == Kind::convert && flow_.may_meet(scale.node, product_.node)) {
                const DType from = type_of(flow_[node.inputs.front()]);
                const bool is_exact =
                    node.dtype == DType::f32 ? from == DType::f16 || from == DType::bf16 : false;
                next = is_exact || (from == DType::e8m0 && node.dtype != DType::f16) ? place_input(scale, 0)
                                                                                     : next;
            }
            if (!next) {
                break;
            }
            factor.absorbed.push_back(scale.node);
            scale = *next;
        }
        if (const std::optional<double> number = flow_.number(scale.node)) {
            factor.number = *number;
        } else {
            factor.scale = scale;
        }
    }

    /// The narrow tensor that the factor is a conversion of, times at most one scale.
    [[nodiscard]] std::optional<Factor> narrow_source(Factor factor, std::size_t side, bool may_scale) const {
        absorb_views(factor, side);
        const Placed values = factor.values;
        const Node& node = flow_[values.node];
        if (!is_real(node.dtype) || node.dtype == DType::f64 || !flow_.may_meet(values.node, product_.node)) {
            return std::nullopt;
        }
        factor.absorbed.push_back(values.node);
        if (node.kind == Kind::convert) {
            const Node& source = flow_[node.inputs.front()];
            const DType from = type_of(source);
            const bool is_quantised = is_fp8(from) || (is_byte_integer(from) && !source.is_mask);
            factor.values.node = node.inputs.front();
            if (std::optional<Factor> deeper =
                    is_quantised ? std::nullopt : narrow_source(factor, side, may_scale);
                deeper && size_in_bits(type_of(flow_[deeper->values.node])) == 8) {
                return deeper;
            }
            absorb_views(factor, side);
            const bool widens = node.dtype == DType::f32 && (from == DType::f16 || from == DType::bf16);
            return source.place == node_.place && (is_quantised || (widens && may_scale))
                       ? std::optional(factor)
                       : std::nullopt;
        }
        const bool is_scaled = may_scale && node.kind == Kind::elementwise && node.function == "multiply";
        for (std::size_t index = 0; is_scaled && index < 2 && !product_.is_conv; ++index) {
            const std::optional<Placed> unscaled = place_input(values, index);
            const std::optional<Placed> scale = place_input(values, 1 - index);
            if (unscaled && scale && is_whole(*unscaled, side)) {
                factor.values = *unscaled;
                if (std::optional<Factor> found = narrow_source(factor, side, false)) {
                    set_scale(*found, *scale);
                    return found;
                }
            }
        }
        return std::nullopt;
    }

    [[nodiscard]] std::string refusal_of(const std::array<Factor, 2>& factors) const {
        Product trial = product_;
        trial.factors = factors;
        for (int side = 0; side < 2; ++side) {
            if (factors[side].scale && !trial.scale_view(flow_, side, 1)) {
                return "its scale is not for the whole factor, for rows or columns, or for blocks along K";
            }
        }
        return refusal_of_types(factors);
    }

    void absorb_what_precedes() {
        std::array<Factor, 2> narrow;
        for (std::size_t side = 0; side < 2; ++side) {
            absorb_views(product_.factors[side], side);
            narrow[side] = narrow_source(product_.factors[side], side, true).value_or(product_.factors[side]);
        }
        const auto [a, b] = product_.factors;
        const std::string refusal = refusal_of(narrow);
        for (const std::array<Factor, 2>& factors : {narrow, {a, narrow[1]}, {narrow[0], b}}) {
            if (refusal_of(factors).empty()) {
                product_.factors = factors;
                break;
            }
        }
        for (std::size_t side = 0; side < 2; ++side) {
            if (const int kept = product_.factors[side].values.node; kept != narrow[side].values.node) {
                product_.remarks.push_back({product_.node, kept, refusal});
            }
        }
    }

    const Flow& flow_;
    const Node& node_;
    Product product_;
};

} // namespace

Digits Product::output_axes(const Extent& inner_rows) const {
    Digits axes;
    for (int axis = 0; axis < rank; ++axis) {
        if (axis == rows() && inner_rows != 1) {
            axes.push_back({axis, inner_rows, quotient(extents[axis], inner_rows).value_or(1)});
            axes.push_back({axis, 1, inner_rows});
        } else {
            axes.push_back(whole(axis));
        }
    }
    return axes;
}

Digits Product::factor_axes(int factor, const Extent& inner_rows) const {
    Digits axes = output_axes(inner_rows);
    if (is_conv) {
        for (Digit& axis : axes) {
            axis = whole(axis.axis + (factor + 1) * rank);
        }
    } else {
        axes[axes.size() - 1 - factor] = whole(depth());
        if (const std::optional<Cut>& cut = cuts[factor]) {
            axes[axes.size() - 2 + factor].extent = cut->uncut;
        }
    }
    return axes;
}

std::optional<View> Product::scale_view(const Flow& flow, int factor, const Extent& inner_rows) const {
    const std::optional<Placed>& scale = factors[factor].scale;
    if (!scale || flow[scale->node].place != flow[node].place) {
        return std::nullopt;
    }
    Digits axes = factor_axes(factor, inner_rows);
    Digit& lines = axes[axes.size() - 2 + factor];
    Digit& blocks = axes[axes.size() - 1 - factor];
    for (Digit* digit : {&lines, &blocks}) {
        const Extent stride = least_stride(scale->frame, digit->axis);
        const std::optional<Extent> count = quotient(digit->extent, stride);
        if (!count || !stride.symbols.empty()) {
            return std::nullopt;
        }
        *digit = {digit->axis, stride, *count};
    }
    const DType dtype = type_of(flow[scale->node]);
    const std::optional<View> view = view_as(*scale, dtype, axes);
    const bool along_k = view && view->shape[axes.size() - 1 - factor] != 1;
    const std::int64_t length = blocks.stride.factor;
    const bool has_blocks = along_k || lines.stride != 1;
    const bool fits =
        (lines.stride == 1 || lines.stride == lines_in_a_block) &&
        (!along_k || (length >= shortest_block && std::has_single_bit<std::uint64_t>(length))) &&
        (!has_blocks || is_real(dtype) || dtype == DType::e8m0);
    return fits ? view : std::nullopt;
}

std::vector<int> Product::reads() const {
    std::vector<int> nodes;
    for (const Factor& factor : factors) {
        nodes.push_back(factor.values.node);
        if (factor.scale) {
            nodes.push_back(factor.scale->node);
        }
    }
    return nodes;
}

void absorb_slices(Flow& flow, Product& product) {
    std::vector<int> chain = {product.node};
    while (!product.is_conv && !flow[chain.back()].is_output && flow.users(chain.back()).size() == 1) {
        const int index = flow.users(chain.back()).front();
        const Node& slice = flow[index];
        if (slice.kind != Kind::slice || !flow.may_meet(index, product.node)) {
            return;
        }
        Digits& digits = product.frame[slice.axes.front()];
        const int side = digits.size() == 1 ? digits.front().axis - product.rows() : -1;
        const Extent length = slice.shape[slice.axes.front()];
        if (side < 0 || product.cuts.at(side) || digits.front() != product.whole(product.rows() + side) ||
            !slice.start.symbols.empty() || slice.start.factor < 0 || !length.symbols.empty() ||
            length == 0) {
            return;
        }
        const std::optional<Placed>& scale = product.factors.at(side).scale;
        if (scale && least_stride(scale->frame, product.rows() + side) != 1) {
            return;
        }
        Extent& extent = product.extents[product.rows() + side];
        product.cuts.at(side) = Cut{index, slice.start.factor, std::exchange(extent, length)};
        digits = length == 1 ? Digits{} : Digits{product.whole(product.rows() + side)};
        flow.replace_by_function(index, "same", chain.back());
        for (const int node : chain) {
            flow.set_shape(node, slice.shape);
        }
        chain.push_back(index);
    }
}

Product normalise(const Flow& flow, int node) {
    return Normaliser(flow, node).run();
}

} // namespace tilework::graph::detail
