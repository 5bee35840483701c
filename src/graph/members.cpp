// What an epilogue can compute as the graph does, and which of its values are needed in memory.
#include "graph/members.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/text.hpp"
#include "graph/functions.hpp"

namespace tilework::graph::detail {
namespace {

using tilework::detail::text;

constexpr double infinity = std::numeric_limits<double>::infinity();
/// Any i32 times this is exact in f64.
constexpr double largest_integer_factor = 0x1p21;

struct Range {
    double low = -infinity;
    double high = infinity;
};

double largest_number(DType fp8) {
    return fp8 == DType::e4m3 ? 448 : fp8 == DType::e4m3fnuz ? 240 : 57344;
}

/// Of the values that are not NaN. A conversion cannot round past an FP8 number, so it is looked through.
Range range_of(const Flow& flow, int index, int depth = 6) {
    const Node& node = flow[index];
    if (const std::optional<double> number = flow.number(index)) {
        return {*number, *number};
    }
    const auto of_input = [&](std::size_t input) { return range_of(flow, node.inputs[input], depth - 1); };
    if (depth > 0 && (is_view(node.kind) || (node.kind == Kind::convert && is_real(node.dtype)))) {
        return of_input(0);
    }
    const std::string_view function =
        depth > 0 && node.kind == Kind::elementwise ? node.function : std::string_view();
    const auto lesser = [](Range x, Range y) {
        return Range{std::min(x.low, y.low), std::min(x.high, y.high)};
    };
    const auto greater = [](Range x, Range y) {
        return Range{std::max(x.low, y.low), std::max(x.high, y.high)};
    };
    if (function == "min" || function == "max") {
        return function == "min" ? lesser(of_input(0), of_input(1)) : greater(of_input(0), of_input(1));
    }
    if (function == "clamp") {
        return lesser(greater(of_input(0), of_input(1)), of_input(2));
    }
    if (function == "relu") {
        return greater(of_input(0), {0, 0});
    }
    return function == "tanh" || function == "sigmoid" ? Range{-1, 1} : Range{};
}

std::string refusal_of_conversion(const Flow& flow, const Node& node) {
    const DType to = type_of(node);
    const DType from = type_of(flow[node.inputs.front()]);
    if (is_fp8(to)) {
        const Range range = range_of(flow, node.inputs.front());
        const double largest = largest_number(to);
        return range.low >= -largest && range.high <= largest
                   ? ""
                   : text("an epilogue saturates, and this conversion does not; clamp to ±", largest,
                          " first");
    }
    return is_real(to) || (to == DType::i32 && is_integer(from))
               ? ""
               : text("an epilogue does not convert to ", node.is_mask ? "truth values" : name(to),
                      " as graphs do");
}

std::string refusal_of_integers(const Flow& flow, const Node& node, const Function& function) {
    const auto is_small = [&](int input) {
        return std::abs(flow.number(input).value_or(infinity)) <= largest_integer_factor;
    };
    if (function.name == "multiply" && std::ranges::none_of(node.inputs, is_small)) {
        return "a product of two i32 may not be exact in f64";
    }
    const bool is_exact =
        function.kind == Function::Class::choice || function.kind == Function::Class::arithmetic;
    return is_exact ? "" : text("an epilogue has no ", function.name, " of integers");
}

} // namespace

bool is_read_outside(const Flow& flow, const Members& members, int node) {
    return flow[node].is_output || std::ranges::any_of(flow.users(node), [&](int user) {
               return !members.contains(user) ||
                      (is_view(flow[user].kind) && is_read_outside(flow, members, user));
           });
}

std::vector<int> results_of(const Flow& flow, const Members& members) {
    std::vector<int> results;
    for (const auto& [node, member] : members) {
        if (!is_view(flow[node].kind) && is_read_outside(flow, members, node)) {
            results.push_back(node);
        }
    }
    return results;
}

std::string refusal_of_step(const Flow& flow, int index) {
    const Node& node = flow[index];
    if (std::ranges::any_of(
            node.inputs, [&](int input) { return flow[input].place != node.place && !flow.number(input); })) {
        return "it reads a tensor on another device";
    }
    if (node.kind == Kind::convert) {
        return refusal_of_conversion(flow, node);
    }
    const Function* function = find_function(node.function);
    if (function == nullptr || function->steps.empty()) {
        return text("an epilogue has no ", node.function);
    }
    if (function->kind == Function::Class::comparison) {
        return "";
    }
    if (node.dtype == DType::i32) {
        return refusal_of_integers(flow, node, *function);
    }
    return is_real(node.dtype) ? ""
                               : text("an epilogue has no arithmetic in ",
                                      node.is_mask ? "truth values" : name(type_of(node)));
}

} // namespace tilework::graph::detail
