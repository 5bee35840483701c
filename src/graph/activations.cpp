// Recognises GELU and SiLU by their values, so in any order of factors and with any helper's spelling.
#include "graph/activations.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "graph/functions.hpp"

namespace tilework::graph::detail {
namespace {

constexpr double root_half = std::numbers::sqrt2 / 2;
constexpr double root_two_over_pi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double cubic = 0.044715;

struct Known {
    std::string_view name;
    double (*value)(double);
};

constexpr std::array<Known, 3> known_activations = {{
    {"gelu", [](double x) { return x * std::erfc(-x * root_half) / 2; }},
    {"gelu_tanh",
     [](double x) { return x * (1 + std::tanh(root_two_over_pi * (x + cubic * x * x * x))) / 2; }},
    {"silu", [](double x) { return x / (1 + std::exp(-x)); }},
}};

/// The formulas are analytic and have a few constants, so two that agree this well here are the same.
constexpr std::array samples = {-3.7, -2.3, -1.41, -0.67, -0.13, 0.019, 0.31,
                                0.83, 1.57, 2.9,   4.3,   11.3,  97.1};
constexpr double agreement = 1e-13;
/// From the result to the argument, along the longest path of any spelling and along the shortest.
constexpr int deepest = 10;
constexpr int nearest = 3;

/// A constant that is one of the formulas' as nearly as its type allows stands for that one.
double unrounded(double number, DType dtype) {
    const int digits = dtype == DType::bf16 ? 8 : dtype == DType::f16 ? 11 : dtype == DType::f32 ? 24 : 52;
    for (const double exact :
         {root_half, std::numbers::sqrt2, root_two_over_pi, cubic, root_two_over_pi * cubic}) {
        if (std::abs(std::abs(number) - exact) <= std::ldexp(exact, -digits)) {
            return std::copysign(exact, number);
        }
    }
    return number;
}

const Function* smooth_function(const Node& node) {
    const Function* function = node.kind == Kind::elementwise ? find_function(node.function) : nullptr;
    return function != nullptr && function->value != nullptr ? function : nullptr;
}

class Formula {
public:
    Formula(const Flow& flow, int result, int argument) : flow_(flow), result_(result), argument_(argument) {}

    [[nodiscard]] bool equals(const Known& known) const {
        return std::ranges::all_of(samples, [&](double x) {
            return std::abs(value_of(result_, x, deepest) - known.value(x)) <= agreement * std::abs(x);
        });
    }

private:
    /// NaN if the node is no smooth function of the argument alone.
    [[nodiscard]] double value_of(int index, double x, int depth) const {
        const Node& node = flow_[index];
        const DType dtype = type_of(flow_[result_]);
        if (const std::optional<double> number = flow_.number(index)) {
            return unrounded(*number, dtype);
        }
        const Function* function = smooth_function(node);
        if (node.dtype != dtype || index == argument_) {
            return node.dtype == dtype ? x : std::nan("");
        }
        if (function == nullptr || depth == 0 || index < argument_ || !flow_.may_meet(index, result_)) {
            return std::nan("");
        }
        const double first = value_of(node.inputs.front(), x, depth - 1);
        return function->arity == 1 || std::isnan(first)
                   ? function->value(first, first)
                   : function->value(first, value_of(node.inputs.back(), x, depth - 1));
    }

    const Flow& flow_;
    int result_;
    int argument_;
};

/// Tries each node that is at most `depth` steps above `node` as the argument.
bool recognise(Flow& flow, int result, int node, int depth) {
    if (flow[node].shape == flow[result].shape) {
        for (const Known& known : known_activations) {
            if (Formula(flow, result, node).equals(known)) {
                flow.replace_by_function(result, known.name, node);
                return true;
            }
        }
    }
    const std::vector<int> inputs = flow[node].inputs;
    return depth > 0 && smooth_function(flow[node]) != nullptr &&
           std::ranges::any_of(inputs, [&](int input) { return recognise(flow, result, input, depth - 1); });
}

} // namespace

void recognise_activations(Flow& flow) {
    for (int node = 0; node < flow.size(); ++node) {
        const bool is_product = flow[node].function == "multiply" || flow[node].function == "divide";
        if (is_product && flow[node].kind == Kind::elementwise && is_real(flow[node].dtype)) {
            recognise(flow, node, node, nearest);
        }
    }
}

} // namespace tilework::graph::detail
