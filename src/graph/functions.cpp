// The table of element-wise functions.
#include "graph/functions.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace tilework::graph::detail {

const Function* find_function(std::string_view name) {
    using enum Function::Class;
    static constexpr auto functions = std::to_array<Function>({
        {"add", 2, arithmetic, "add x y", [](double x, double y) { return x + y; }},
        {"subtract", 2, arithmetic, "subtract x y", [](double x, double y) { return x - y; }},
        {"multiply", 2, arithmetic, "multiply x y", [](double x, double y) { return x * y; }},
        {"negate", 1, arithmetic, "negate x", [](double x, double) { return -x; }},
        {"abs", 1, arithmetic, "abs x"},
        {"same", 1, choice, "x"},
        {"min", 2, choice, "min x y"},
        {"max", 2, choice, "max x y"},
        {"clamp", 3, choice, "min max x y z"},
        {"where", 3, choice, "add when x y when equal x 0 z"},
        {"unless", 3, choice, "add when x z when equal x 0 y"},
        {"less", 2, comparison, "less x y"},
        {"less_equal", 2, comparison, "max less x y equal x y"},
        {"greater", 2, comparison, "less y x"},
        {"greater_equal", 2, comparison, "max less y x equal x y"},
        {"equal", 2, comparison, "equal x y"},
        {"not_equal", 2, comparison, "subtract 1 equal x y"},
        {"divide", 2, real, "divide x y", [](double x, double y) { return x / y; }},
        {"reciprocal", 1, real, "divide 1 x", [](double x, double) { return 1 / x; }},
        {"square", 1, real, "multiply x x", [](double x, double) { return x * x; }},
        {"cube", 1, real, "multiply multiply x x x", [](double x, double) { return x * x * x; }},
        {"sqrt", 1, real, "sqrt x"},
        {"rsqrt", 1, real, "rsqrt x"},
        {"log", 1, real, "log x"},
        {"exp", 1, real, "exp x", [](double x, double) { return std::exp(x); }},
        {"erf", 1, real, "erf x", [](double x, double) { return std::erf(x); }},
        // As 1 - erf it would cancel, so it is fused only as a part of GELU.
        {"erfc", 1, real, "", [](double x, double) { return std::erfc(x); }},
        {"relu", 1, choice, "relu x"},
        {"tanh", 1, activation, "tanh x", [](double x, double) { return std::tanh(x); }},
        {"sigmoid", 1, activation, "sigmoid x", [](double x, double) { return 1 / (1 + std::exp(-x)); }},
        {"gelu", 1, activation, "gelu x"},
        {"gelu_tanh", 1, activation, "gelu_tanh x"},
        {"silu", 1, activation, "silu x"},
        {"relu_grad", 1, real, "relu_grad x"},
        {"tanh_grad", 1, activation, "tanh_grad x"},
        {"sigmoid_grad", 1, activation, "sigmoid_grad x"},
        {"gelu_grad", 1, activation, "gelu_grad x"},
        {"gelu_tanh_grad", 1, activation, "gelu_tanh_grad x"},
        {"silu_grad", 1, activation, "silu_grad x"},
    });
    const auto* found = std::ranges::find(functions, name, &Function::name);
    return found == functions.end() ? nullptr : found;
}

} // namespace tilework::graph::detail
