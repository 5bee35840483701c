// Each formula is one generic lambda, applied to the library's expressions and to the tests' estimates.
#include "gemm/formulas.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace tilework::test {
namespace {

template <OperandKind... kinds>
Formula formula(const char* name, auto body) {
    const auto spread = [body](auto arguments) {
        return [&]<std::size_t... index>(std::index_sequence<index...>) {
            return body(arguments[index]...);
        }(std::make_index_sequence<1 + sizeof...(kinds)>{});
    };
    return {name, {kinds...}, spread, spread};
}

} // namespace

Formula formula_of(const Shorthands& shorthands) {
    Formula result;
    if (shorthands.beta != 0) {
        result.operands.push_back(OperandKind::matrix);
    }
    if (shorthands.bias) {
        result.operands.push_back(OperandKind::row);
    }
    result.reference = [shorthands](std::span<const Estimate> arguments) {
        const Estimate c = shorthands.beta != 0 ? arguments[1] : 0;
        const Estimate bias = shorthands.bias ? arguments.back() : 0;
        return shorthands.alpha * arguments[0] + shorthands.beta * c + bias;
    };
    return result;
}

Estimate activate(Activation activation, const Estimate& x) {
    switch (activation) {
    case Activation::relu:
        return relu(x);
    case Activation::gelu:
        return gelu(x);
    case Activation::gelu_tanh:
        return gelu_tanh(x);
    case Activation::silu:
        return silu(x);
    case Activation::sigmoid:
        return sigmoid(x);
    case Activation::tanh:
        return tanh(x);
    default:
        return x;
    }
}

const std::vector<Formula>& formulas() {
    using enum OperandKind;
    static const std::vector<Formula> pool = {
        formula<>("identity", [](auto& x) { return x; }),
        formula<row>("bias_relu", [](auto& x, auto& bias) { return relu(x + bias); }),
        formula<matrix>("alpha_beta", [](auto& x, auto& c) { return 2 * x - 3 * c; }),
        formula<scalar, row, column, matrix>("every_kind", [](auto& x, auto& s, auto& r, auto& c,
                                                              auto& m) { return (x + s) * r - c + 2 * m; }),
        formula<row, matrix>("gelu_residual",
                             [](auto& x, auto& bias, auto& r) { return gelu(x + bias) + r; }),
        formula<column, row>("scaled_gelu_tanh",
                             [](auto& x, auto& s, auto& bias) { return gelu_tanh(x * s + bias); }),
        formula<matrix, matrix>("gates",
                                [](auto& x, auto& u, auto& v) { return silu(x) * u + sigmoid(x - v); }),
        formula<scalar>("soft_cap",
                        [](auto& x, auto& s) { return clamp(tanh(x / (2 + s)) - erf(-x), -1.5, 1.25); }),
        formula<row>("softplus",
                     [](auto& x, auto& floor) { return max(log(1 + exp(-abs(x))) + relu(x), floor); }),
        formula<column, row>(
            "roots",
            [](auto& x, auto& p, auto& q) { return min(sqrt(2 + x * x + p), 4 * rsqrt(abs(x) + q + 2)); }),
    };
    return pool;
}

const Formula& formula_named(const std::string& name) {
    const auto found = std::ranges::find(formulas(), name, &Formula::name);
    if (found == formulas().end()) {
        throw std::logic_error("the pool has no formula named " + name);
    }
    return *found;
}

} // namespace tilework::test
