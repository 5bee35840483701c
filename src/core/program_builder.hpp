// Appends steps to a program, one by one or from an Expression.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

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
    /// Takes 1 for `second_half`, and otherwise 0.
    std::function<int(int)> accumulator;
    /// Takes the tensor and its label.
    std::function<int(const Tensor&, const std::string&)> operand;
};

/// Keeps the order of operations. An Expression that is used twice is computed once, so each must live as
/// long as this does.
class Lowering {
public:
    Lowering(Program& program, Leaves leaves) : program_(program), leaves_(std::move(leaves)) {}

    int step_of(const Expression& expression);

private:
    struct Lowered {
        const ExpressionNode* node;
        int step;
    };

    int translate(const ExpressionNode& node);

    Program& program_;
    Leaves leaves_;
    std::vector<Lowered> lowered_;
};

} // namespace tilework::detail
