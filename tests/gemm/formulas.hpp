// The fixed pool of epilogues. It is fixed because each one costs a GPU a compilation.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "gemm/estimate.hpp"
#include "tilework/expression.hpp"

namespace tilework::test {

enum class OperandKind : std::uint8_t { scalar, row, column, matrix };

/// An epilogue, for the library and for the reference. Both take the accumulator and then the operands.
struct Formula {
    std::string name;
    std::vector<OperandKind> operands;
    std::function<Expression(std::span<const Expression>)> expression;
    std::function<Estimate(std::span<const Estimate>)> reference;
};

/// The options that stand for an epilogue. Gating and the pre-activation need them.
struct Shorthands {
    double alpha = 1;
    double beta = 0;
    bool bias = false;
    Activation activation = Activation::none;
};

/// The activation's argument. Its operands are c and the bias, where they count, and it has no expression.
Formula formula_of(const Shorthands& shorthands);

Estimate activate(Activation activation, const Estimate& x);

/// Between them they use every function. Those up to "every_kind" are exact on small integers.
const std::vector<Formula>& formulas();

const Formula& formula_named(const std::string& name);

} // namespace tilework::test
