// How each operation of an epilogue passes on the error of its arguments, and what it adds.
#include "gemm/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/accuracy.hpp"
#include "support/numbers.hpp"

namespace tilework::test {
namespace {

/// No activation is steeper than this; GELU and erf come closest.
constexpr double steepest_activation = 1.13;

Estimate rounded_once(double value, double inherited, const Estimate& x, const Estimate& y) {
    const double step = std::max(x.epsilon, y.epsilon);
    if (inherited == 0) {
        return converted(value, step);
    }
    return {value, inherited + step * (std::abs(value) + inherited), step};
}

/// `slope` bounds the function's derivative within x's error.
Estimate through(const char* function, const Estimate& x, double slope) {
    const Accuracy& accuracy = accuracy_of(function);
    const auto value = static_cast<double>(accuracy.reference(x.value));
    const double inherited = slope * x.error;
    const DType accumulator = x.epsilon == epsilon(DType::f64) ? DType::f64 : DType::f32;
    const double own = accuracy.ulps * x.epsilon * (std::abs(value) + inherited);
    return {value, inherited + own + accuracy.allowance(accumulator, x.value), x.epsilon};
}

} // namespace

Estimate converted(double value, double epsilon) {
    const bool is_held =
        epsilon < std::numeric_limits<float>::epsilon() || static_cast<float>(value) == value;
    return {value, is_held ? 0 : epsilon * std::abs(value), epsilon};
}

Estimate operator+(const Estimate& x, const Estimate& y) {
    return rounded_once(x.value + y.value, x.error + y.error, x, y);
}

Estimate operator-(const Estimate& x, const Estimate& y) {
    return x + -y;
}

Estimate operator*(const Estimate& x, const Estimate& y) {
    const double inherited = std::abs(x.value) * y.error + std::abs(y.value) * x.error + x.error * y.error;
    return rounded_once(x.value * y.value, inherited, x, y);
}

Estimate operator/(const Estimate& x, const Estimate& y) {
    const double quotient = x.value / y.value;
    return rounded_once(quotient, (x.error + std::abs(quotient) * y.error) / (std::abs(y.value) - y.error), x,
                        y);
}

Estimate operator-(const Estimate& x) {
    return {-x.value, x.error, x.epsilon};
}

Estimate min(const Estimate& x, const Estimate& y) {
    return {std::min(x.value, y.value), std::max(x.error, y.error), std::max(x.epsilon, y.epsilon)};
}

Estimate max(const Estimate& x, const Estimate& y) {
    return -min(-x, -y);
}

Estimate clamp(const Estimate& x, const Estimate& low, const Estimate& high) {
    return min(max(x, low), high);
}

Estimate abs(const Estimate& x) {
    return max(x, -x);
}

Estimate relu(const Estimate& x) {
    return max(x, 0);
}

Estimate exp(const Estimate& x) {
    return through("exp", x, std::exp(x.value + x.error));
}

Estimate log(const Estimate& x) {
    return through("log", x, 1 / (x.value - x.error));
}

Estimate sqrt(const Estimate& x) {
    return through("sqrt", x, 0.5 / std::sqrt(x.value - x.error));
}

Estimate rsqrt(const Estimate& x) {
    return through("rsqrt", x, 0.5 / std::pow(x.value - x.error, 1.5));
}

Estimate erf(const Estimate& x) {
    return through("erf", x, steepest_activation);
}

Estimate gelu(const Estimate& x) {
    return through("gelu", x, steepest_activation);
}

Estimate gelu_tanh(const Estimate& x) {
    return through("gelu_tanh", x, steepest_activation);
}

Estimate silu(const Estimate& x) {
    return through("silu", x, steepest_activation);
}

Estimate sigmoid(const Estimate& x) {
    return through("sigmoid", x, steepest_activation);
}

Estimate tanh(const Estimate& x) {
    return through("tanh", x, steepest_activation);
}

} // namespace tilework::test
