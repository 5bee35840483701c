// The table of operations that epilogues are made of.
#include "core/program.hpp"

namespace tilework::detail {
namespace {

constexpr auto table = std::to_array<OperationInfo>({
    {Operation::accumulator, "acc", 0, 0},
    {Operation::operand, "operand", 0, 1},
    {Operation::constant, "constant", 0, 0},
    {Operation::add, "add", 2, 1},
    {Operation::subtract, "subtract", 2, 1},
    {Operation::multiply, "multiply", 2, 1},
    {Operation::divide, "divide", 2, 10},
    {Operation::negate, "negate", 1, 0},
    {Operation::less, "less", 2, 1},
    {Operation::equal, "equal", 2, 1},
    {Operation::when, "when", 2, 2},
    {Operation::round_to_f16, "round_to_f16", 1, 2},
    {Operation::round_to_bf16, "round_to_bf16", 1, 2},
    {Operation::min, "min", 2, 1},
    {Operation::max, "max", 2, 1},
    {Operation::abs, "abs", 1, 0},
    {Operation::exp, "exp", 1, 22},
    {Operation::log, "log", 1, 28},
    {Operation::sqrt, "sqrt", 1, 10},
    {Operation::rsqrt, "rsqrt", 1, 8},
    {Operation::erf, "erf", 1, 22},
    {Operation::relu, "relu", 1, 1},
    {Operation::gelu, "gelu", 1, 12},
    {Operation::gelu_tanh, "gelu_tanh", 1, 8},
    {Operation::silu, "silu", 1, 11},
    {Operation::sigmoid, "sigmoid", 1, 27},
    {Operation::tanh, "tanh", 1, 14},
    {Operation::relu_grad, "relu_grad", 1, 3},
    {Operation::gelu_grad, "gelu_grad", 1, 18},
    {Operation::gelu_tanh_grad, "gelu_tanh_grad", 1, 15},
    {Operation::silu_grad, "silu_grad", 1, 14},
    {Operation::sigmoid_grad, "sigmoid_grad", 1, 28},
    {Operation::tanh_grad, "tanh_grad", 1, 30},
});

constexpr bool in_enum_order() {
    for (std::size_t index = 0; index < table.size(); ++index) {
        if (static_cast<std::size_t>(table[index].operation) != index) {
            return false;
        }
    }
    return true;
}

static_assert(in_enum_order(), "list the operations as the enum does");

} // namespace

std::span<const OperationInfo> operations() {
    return table;
}

const OperationInfo& info(Operation operation) {
    return table.at(static_cast<std::size_t>(operation));
}

int Program::instructions() const {
    int sum = 0;
    for (const Step& step : steps) {
        sum += info(step.operation).instructions;
    }
    return sum;
}

} // namespace tilework::detail
