// Lowers expressions to the steps of a program.
#include "core/program_builder.hpp"

#include <algorithm>
#include <utility>

#include "core/expression_node.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {

int Lowering::step_of(const Expression& expression) {
    const ExpressionNode* node = expression.node();
    if (const auto known = std::ranges::find(lowered_, node, &Lowered::node); known != lowered_.end()) {
        return known->step;
    }
    const int step = node == nullptr ? leaves_.accumulator(0) : translate(*node);
    lowered_.push_back({node, step});
    return step;
}

int Lowering::translate(const ExpressionNode& node) {
    if (node.tensor) {
        return leaves_.operand(*node.tensor, node.label);
    }
    if (node.operation == Operation::accumulator) {
        return leaves_.accumulator(1);
    }
    if (node.operation == Operation::constant) {
        return append_constant(program_, node.number);
    }
    Step step{.operation = node.operation};
    for (std::size_t i = 0; std::cmp_less(i, info(node.operation).arity); ++i) {
        step.inputs.at(i) = step_of(node.arguments.at(i));
    }
    return append(program_, step);
}

void refuse_long_epilogue() {
    throw InvalidArgument(
        text("epilogue: too long; the limit is ", max_epilogue_steps, " operations, operands and numbers"));
}

int append(Program& program, Step step) {
    if (program.steps.size() == max_epilogue_steps) {
        refuse_long_epilogue();
    }
    program.steps.push_back(step);
    return static_cast<int>(program.steps.size()) - 1;
}

int append(Program& program, Operation operation, int x, int y) {
    return append(program, Step{operation, {x, y}});
}

int append_operand(Program& program, const Matrix& operand) {
    if (program.operands.size() == max_epilogue_operands) {
        throw InvalidArgument(
            text("epilogue: too many operands; the limit is ", max_epilogue_operands, ", scales included"));
    }
    program.operands.push_back(operand);
    return append(program, Operation::operand, static_cast<int>(program.operands.size()) - 1);
}

int append_constant(Program& program, double value) {
    program.constants.push_back(value);
    return append(program, Operation::constant, static_cast<int>(program.constants.size()) - 1);
}

} // namespace tilework::detail
