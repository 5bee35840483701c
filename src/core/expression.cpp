// Builds expressions.
#include "tilework/expression.hpp"

#include <algorithm>

#include "core/expression_node.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework {
namespace {

using detail::combine;
using detail::ExpressionNode;
using detail::Operation;
using detail::text;

int depth(const Expression& x) {
    return x.node() == nullptr ? 0 : x.node()->depth;
}

} // namespace

Expression detail::combine(Operation operation, const Expression& x, const Expression& y) {
    const int deepest = std::max(depth(x), depth(y)) + 1;
    if (deepest >= detail::max_epilogue_steps) {
        detail::refuse_long_epilogue();
    }
    return Expression(std::make_shared<const ExpressionNode>(
        ExpressionNode{.operation = operation, .arguments = {x, y}, .depth = deepest}));
}

Expression detail::second_half() {
    return Expression(
        std::make_shared<const ExpressionNode>(ExpressionNode{.operation = Operation::accumulator}));
}

Expression::Expression(double number)
    : node_(std::make_shared<const ExpressionNode>(ExpressionNode{.number = number})) {}

Expression::Expression(const Tensor& tensor, std::string label)
    : node_(std::make_shared<const ExpressionNode>(
          ExpressionNode{.operation = Operation::operand, .tensor = tensor, .label = std::move(label)})) {}

// clang-format off
Expression operator+(const Expression& x, const Expression& y) { return combine(Operation::add, x, y); }
Expression operator-(const Expression& x, const Expression& y) { return combine(Operation::subtract, x, y); }
Expression operator*(const Expression& x, const Expression& y) { return combine(Operation::multiply, x, y); }
Expression operator/(const Expression& x, const Expression& y) { return combine(Operation::divide, x, y); }
Expression operator-(const Expression& x) { return combine(Operation::negate, x); }
Expression min(const Expression& x, const Expression& y) { return combine(Operation::min, x, y); }
Expression max(const Expression& x, const Expression& y) { return combine(Operation::max, x, y); }
Expression abs(const Expression& x) { return combine(Operation::abs, x); }
Expression exp(const Expression& x) { return combine(Operation::exp, x); }
Expression log(const Expression& x) { return combine(Operation::log, x); }
Expression sqrt(const Expression& x) { return combine(Operation::sqrt, x); }
Expression rsqrt(const Expression& x) { return combine(Operation::rsqrt, x); }
Expression erf(const Expression& x) { return combine(Operation::erf, x); }
Expression relu(const Expression& x) { return combine(Operation::relu, x); }
Expression gelu(const Expression& x) { return combine(Operation::gelu, x); }
Expression gelu_tanh(const Expression& x) { return combine(Operation::gelu_tanh, x); }
Expression silu(const Expression& x) { return combine(Operation::silu, x); }
Expression sigmoid(const Expression& x) { return combine(Operation::sigmoid, x); }
Expression tanh(const Expression& x) { return combine(Operation::tanh, x); }
Expression relu_grad(const Expression& x) { return combine(Operation::relu_grad, x); }
Expression gelu_grad(const Expression& x) { return combine(Operation::gelu_grad, x); }
Expression gelu_tanh_grad(const Expression& x) { return combine(Operation::gelu_tanh_grad, x); }
Expression silu_grad(const Expression& x) { return combine(Operation::silu_grad, x); }
Expression sigmoid_grad(const Expression& x) { return combine(Operation::sigmoid_grad, x); }
Expression tanh_grad(const Expression& x) { return combine(Operation::tanh_grad, x); }
// clang-format on

Expression clamp(const Expression& x, const Expression& low, const Expression& high) {
    return min(max(x, low), high);
}

Expression call(std::string_view function, std::span<const Expression> arguments) {
    const auto expect = [&](int arity) {
        if (std::ssize(arguments) != arity) {
            throw InvalidArgument(text("epilogue: ", function, " takes ", arity,
                                       arity == 1 ? " argument" : " arguments", ", not ", arguments.size()));
        }
    };
    if (function == "clamp") {
        expect(3);
        return clamp(arguments[0], arguments[1], arguments[2]);
    }
    const auto functions = detail::operations().subspan(static_cast<std::size_t>(Operation::min));
    if (const auto found = std::ranges::find(functions, function, &detail::OperationInfo::name);
        found != functions.end()) {
        expect(found->arity);
        return combine(found->operation, arguments[0], found->arity == 2 ? arguments[1] : acc);
    }
    std::string known = "clamp";
    for (const detail::OperationInfo& info : functions) {
        known += text(", ", info.name);
    }
    throw InvalidArgument(text("epilogue: unknown function '", function, "'; the functions are ", known));
}

} // namespace tilework
