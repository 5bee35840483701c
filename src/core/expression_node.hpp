// What an Expression is made of.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "core/program.hpp"
#include "tilework/expression.hpp"

namespace tilework::detail {

/// The accumulator has no node: its Expression holds null. A node of that operation is `second_half`.
struct ExpressionNode {
    Operation operation = Operation::constant;
    /// As many as the operation's arity.
    std::array<Expression, 2> arguments = {};
    /// The longest chain of operations below. It is bounded, so that walks may recurse.
    int depth = 0;
    double number = 0;
    std::optional<Tensor> tensor = std::nullopt;
    std::string label = {};
};

/// `y` counts only if the operation takes two arguments.
Expression combine(Operation operation, const Expression& x, const Expression& y = {});

/// In a gated product, the accumulator of the second half of the columns. `acc` is that of the first.
Expression second_half();

[[noreturn]] void refuse_long_epilogue();

} // namespace tilework::detail
