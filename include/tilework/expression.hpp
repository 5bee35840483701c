// Epilogues: element-wise expressions of a product's accumulator, tensors and numbers.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "tilework/tensor.hpp"

namespace tilework {

namespace detail {
struct ExpressionNode;
}

/// An immutable formula, computed in f32 or f64 and rounded once.
/// Tensors broadcast against the output as in NumPy.
class TILEWORK_API Expression {
public:
    /// The accumulator itself.
    constexpr Expression() = default;
    Expression(double number);
    /// `label` names the tensor in error messages.
    Expression(const Tensor& tensor, std::string label = "");

    /// For the library's own use.
    explicit Expression(std::shared_ptr<const detail::ExpressionNode> node) : node_(std::move(node)) {}
    [[nodiscard]] const detail::ExpressionNode* node() const { return node_.get(); }

private:
    std::shared_ptr<const detail::ExpressionNode> node_;
};

/// The product A × B, with their scales.
inline const Expression acc;

TILEWORK_API Expression operator+(const Expression& x, const Expression& y);
TILEWORK_API Expression operator-(const Expression& x, const Expression& y);
TILEWORK_API Expression operator*(const Expression& x, const Expression& y);
TILEWORK_API Expression operator/(const Expression& x, const Expression& y);
TILEWORK_API Expression operator-(const Expression& x);

/// min, max, clamp and relu pass NaN on, as PyTorch's do.
TILEWORK_API Expression min(const Expression& x, const Expression& y);
TILEWORK_API Expression max(const Expression& x, const Expression& y);
TILEWORK_API Expression clamp(const Expression& x, const Expression& low, const Expression& high);
TILEWORK_API Expression abs(const Expression& x);
TILEWORK_API Expression exp(const Expression& x);
TILEWORK_API Expression log(const Expression& x);
TILEWORK_API Expression sqrt(const Expression& x);
TILEWORK_API Expression rsqrt(const Expression& x);
TILEWORK_API Expression erf(const Expression& x);
TILEWORK_API Expression relu(const Expression& x);
TILEWORK_API Expression gelu(const Expression& x);
TILEWORK_API Expression gelu_tanh(const Expression& x);
TILEWORK_API Expression silu(const Expression& x);
TILEWORK_API Expression sigmoid(const Expression& x);
TILEWORK_API Expression tanh(const Expression& x);

/// The activations' derivatives at x. relu's is 0 at 0.
TILEWORK_API Expression relu_grad(const Expression& x);
TILEWORK_API Expression gelu_grad(const Expression& x);
TILEWORK_API Expression gelu_tanh_grad(const Expression& x);
TILEWORK_API Expression silu_grad(const Expression& x);
TILEWORK_API Expression sigmoid_grad(const Expression& x);
TILEWORK_API Expression tanh_grad(const Expression& x);

/// Applies one of the functions above, given by name.
TILEWORK_API Expression call(std::string_view function, std::span<const Expression> arguments);

enum class Activation : std::uint8_t { none, relu, gelu, gelu_tanh, silu, sigmoid, tanh };

TILEWORK_API Activation parse_activation(std::string_view text);

/// Tensors or numbers by name.
using Operands = std::map<std::string, Expression, std::less<>>;

/// Reads text such as "gelu(acc * s + bias) + residual". An operand that the text leaves out is an error.
TILEWORK_API Expression parse_epilogue(std::string_view text, const Operands& operands = {});

} // namespace tilework
