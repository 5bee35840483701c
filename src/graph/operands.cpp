// Traces an epilogue's operands back to memory.
#include "graph/operands.hpp"

#include <algorithm>

namespace tilework::graph::detail {
namespace {

/// Matrices with fewer rows would leave most of each tile empty.
constexpr std::int64_t fewest_inner_rows = 32;

/// The bias or the scale of a later product is better off in that product's epilogue, before it is rounded.
bool continues_a_product(const Flow& flow, const Node& node) {
    return node.inputs.size() > 1 && std::ranges::any_of(node.inputs, [&](int input) {
               while (is_view(flow[input].kind)) {
                   input = flow[input].inputs.front();
               }
               return is_product(flow[input].kind) && !flow.is_claimed(input);
           });
}

bool is_worth_taking(const Flow& flow, const Product& product, int index) {
    const Node& node = flow[index];
    if (node.kind != Kind::elementwise && node.kind != Kind::convert) {
        return is_view(node.kind) && node.kind != Kind::slice;
    }
    if (!refusal_of_step(flow, index).empty() || is_fp8(type_of(node))) {
        return false;
    }
    const Extent count = elements(node.shape);
    if (count == 1 || count == elements(flow[product.node].shape) ||
        count * 2 == elements(flow[product.node].shape)) {
        return !continues_a_product(flow, node);
    }
    // Work on a vector would be done again for each of the product's elements.
    const auto is_number = [&](int input) { return flow.number(input).has_value(); };
    return node.kind == Kind::convert || ((node.function == "multiply" || node.function == "add") &&
                                          std::ranges::any_of(node.inputs, is_number));
}

} // namespace

std::set<int> side_work(const Flow& flow, const Product& product, const Members& members) {
    std::set<int> pending;
    for (const auto& [node, member] : members) {
        if (node != product.node) {
            pending.insert(flow[node].inputs.begin(), flow[node].inputs.end());
        }
    }
    std::set<int> taken;
    const auto is_inside = [&](int node) {
        return node != product.node && (members.contains(node) || taken.contains(node));
    };
    // From the last to the first, so that a node's users have been decided.
    while (!pending.empty()) {
        const int node = pending.extract(std::prev(pending.end())).value();
        if (!members.contains(node) && !flow.is_claimed(node) && !flow[node].is_output &&
            flow.may_meet(node, product.node) && std::ranges::all_of(flow.users(node), is_inside) &&
            is_worth_taking(flow, product, node)) {
            taken.insert(node);
            pending.insert(flow[node].inputs.begin(), flow[node].inputs.end());
        }
    }
    return taken;
}

Placed source_of(const Flow& flow, const Product& product, Placed operand) {
    while (const std::optional<Placed> next = flow.behind_view(operand, product.node)) {
        operand = *next;
    }
    return operand;
}

std::optional<View> view_in(const Flow& flow, const Product& product, const Placed& tensor, Halves halves,
                            const Extent& inner_rows) {
    Digits axes = product.output_axes(inner_rows);
    if (halves != whole_width) {
        axes.back().extent = quotient(axes.back().extent, 2).value_or(1);
    }
    return view_as(tensor, type_of(flow[tensor.node]), axes);
}

std::optional<Extent> inner_rows_for(const Flow& flow, const Product& product, const Placed& source,
                                     Halves halves) {
    if (view_in(flow, product, source, halves, 1)) {
        return 1;
    }
    if (product.is_conv || product.rank > 2 || product.cuts[0]) {
        return std::nullopt;
    }
    for (const Digits& digits : source.frame) {
        for (const Digit& digit : digits) {
            for (const Extent& rows : {digit.stride, digit.stride * digit.extent}) {
                if (digit.axis == product.rows() &&
                    (rows.factor >= fewest_inner_rows || !rows.symbols.empty()) &&
                    view_in(flow, product, source, halves, rows)) {
                    return rows;
                }
            }
        }
    }
    return std::nullopt;
}

} // namespace tilework::graph::detail
