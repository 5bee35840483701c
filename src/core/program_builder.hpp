// Appends steps to a program, one by one or from an Expression.
#pragma once

#include <functional>
#include <string>

#include "core/program.hpp"
#include "tilework/expression.hpp"

namespace tilework::detail {

/// Each of these appends a step and returns its index. They throw InvalidArgument at the program's limits.
int append(Program& program, Step step);
int append(Program& program, Operation operation, int x, int y = 0);
int append_operand(Program& program, const Matrix& operand);
int append_constant(Program& program, double value);

/// They append the steps that an expression's leaves stand for, and return the last.
struct Leaves {
    std::function<int()> accumulator;
    /// Takes the tensor and its label.
    std::function<int(const Tensor&, const std::string&)> operand;
};

/// Keeps the order of operations. An Expression that is used twice is computed once.
int append(Program& program, const Expression& expression, const Leaves& leaves);

} // namespace tilework::detail
