// Interval arithmetic that carries an error bound through an epilogue.
#include "verify/estimate.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

using detail::Operation;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The error allowed to a function that is approximated rather than rounded correctly, in roundoffs.
constexpr double function_roundoffs = 16;

/// Where the activations that dip below zero are lowest.
constexpr double gelu_trough = -0.7517915246935645;
constexpr double gelu_tanh_trough = -0.7524614220710163;
constexpr double silu_trough = -1.2784645427610738;

/// Where their derivatives are highest. They are lowest as far below zero.
constexpr double gelu_steepest = std::numbers::sqrt2;
constexpr double gelu_tanh_steepest = 1.4185040087908283;
constexpr double silu_steepest = 2.3993572805154675;

double sigmoid(double x) {
    const double decay = std::exp(-std::abs(x));
    return (x < 0 ? decay : 1) / (1 + decay);
}

/// x · gate, with the limit 0 at x = -∞.
double gated(double x, double gate) {
    return gate == 0 ? 0 : x * gate;
}

double gelu(double x) {
    return gated(x, std::erfc(-x / std::numbers::sqrt2) / 2);
}

double gelu_tanh(double x) {
    const double angle = std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x);
    return gated(x, (1 + std::tanh(angle)) / 2);
}

double silu(double x) {
    return gated(x, sigmoid(x));
}

double relu_grad(double x) {
    return std::isnan(x) ? x : (x > 0 ? 1 : 0);
}

double sigmoid_grad(double x) {
    return sigmoid(x) * sigmoid(-x);
}

double gelu_grad(double x) {
    const double density = std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    return std::erfc(-x / std::numbers::sqrt2) / 2 + gated(x, density);
}

double gelu_tanh_grad(double x) {
    constexpr double factor = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const double logit = factor * (x + 0.044715 * x * x * x);
    return sigmoid(logit) + gated(x * factor * (1 + 3 * 0.044715 * x * x), sigmoid_grad(logit));
}

double silu_grad(double x) {
    return sigmoid(x) + gated(x, sigmoid_grad(x));
}

double lesser(double x, double y) {
    return x < y || std::isnan(x) ? x : y;
}

double greater(double x, double y) {
    return x > y || std::isnan(x) ? x : y;
}

void include(Estimate& range, double value) {
    if (std::isnan(value)) {
        range.may_be_nan = true;
    } else {
        range.low = lesser(value, std::isnan(range.low) ? value : range.low);
        range.high = greater(value, std::isnan(range.high) ? value : range.high);
    }
}

/// Visits the ends of the range, and `turn` if it lies within. A turn at 0 is met from both sides.
template <class Visit>
void visit_extremes(const Estimate& x, double turn, const Visit& visit) {
    visit(x.low);
    if (x.high != x.low) {
        visit(x.high);
    }
    if (x.low < turn && turn <= x.high) {
        visit(turn == 0 ? -0.0 : turn);
    }
    if (x.low <= turn && turn < x.high) {
        visit(turn);
    }
}

/// The range of a function that is monotonic on each side of `turn`.
template <class Function>
Estimate image(const Estimate& x, const Function& function, double turn = 0) {
    Estimate result = Estimate::exactly(function(x.exact));
    result.may_be_nan |= x.may_be_nan;
    visit_extremes(x, turn, [&](double point) { include(result, function(point)); });
    return result;
}

/// The range of a function that is monotonic in each argument within each quadrant.
template <class Function>
Estimate image(const Estimate& x, const Estimate& y, const Function& function) {
    Estimate result = Estimate::exactly(function(x.exact, y.exact));
    result.may_be_nan |= x.may_be_nan || y.may_be_nan;
    visit_extremes(x, 0, [&](double first) {
        visit_extremes(y, 0, [&](double second) { include(result, function(first, second)); });
    });
    return result;
}

/// Moves the upper end of a range up by `relative` times its size plus `absolute`.
double raised(double end, double relative, double absolute, const Rounding& rounding) {
    if (std::isinf(end)) {
        return end;
    }
    const double moved = end + (relative * std::abs(end) + absolute + rounding.underflow);
    if (moved > rounding.largest) {
        return infinity;
    }
    // Within a roundoff of the largest number, a value may still round to that number.
    return moved < -rounding.largest * (1 + rounding.roundoff) ? -infinity : moved;
}

Estimate widened(Estimate x, double relative, double absolute, const Rounding& rounding) {
    x.low = -raised(-x.low, relative, absolute, rounding);
    x.high = raised(x.high, relative, absolute, rounding);
    return x;
}

Estimate clamped(const Estimate& x, double least, double greatest) {
    return image(x, [&](double value) { return std::clamp(value, least, greatest); });
}

template <class Function>
Estimate approximated(const Estimate& x, const Function& function, const Rounding& rounding) {
    return widened(image(x, function), function_roundoffs * rounding.roundoff, 0, rounding);
}

/// These are x times a gate from 0 to 1, whose error is absolute: it need not shrink with the gate.
Estimate approximated_gate(const Estimate& x, double (*function)(double), double trough,
                           const Rounding& rounding) {
    // Past this the gate of each is 0 or 1 to within f64's roundoff.
    constexpr double saturated = 40;
    const double size = std::fmin(std::fmax(std::abs(x.low), std::abs(x.high)), saturated);
    const double error = function_roundoffs * rounding.roundoff;
    return widened(image(x, function, trough), error, error * size, rounding);
}

/// These cross 0, so their error is absolute too.
Estimate approximated_slope(const Estimate& x, double (*function)(double), double steepest,
                            const Rounding& rounding) {
    Estimate range = image(x, function, steepest);
    visit_extremes(x, -steepest, [&](double point) { include(range, function(point)); });
    const double error = function_roundoffs * rounding.roundoff;
    return widened(range, error, error, rounding);
}

} // namespace

Rounding rounding_of(DType dtype) {
    switch (dtype) {
    case DType::f64:
        // The reference rounds as much as the result does.
        return {2 * 0x1p-53, DBL_MIN, DBL_MAX};
    case DType::f32:
        // Fast paths may flush subnormals of the types that have f32's range.
        return {0x1p-24, FLT_MIN, FLT_MAX};
    case DType::bf16:
        return {0x1p-8, FLT_MIN, 0x1.fep127};
    case DType::f16:
        return {0x1p-11, 0x1p-25, 0x1.ffcp15};
    case DType::e4m3:
        return {0x1p-4, 0x1p-10, 448};
    case DType::e4m3fnuz:
        return {0x1p-4, 0x1p-11, 240};
    case DType::e5m2:
        return {0x1p-3, 0x1p-17, 57344};
    case DType::e5m2fnuz:
        return {0x1p-3, 0x1p-18, 57344};
    default:
        throw Unsupported(text("results in ", name(dtype), " cannot be verified"));
    }
}

Estimate Estimate::exactly(double value) {
    return {value, value, value, std::isnan(value)};
}

Estimate Estimate::given(double value, const Rounding& rounding) {
    return static_cast<float>(value) == value ? exactly(value) : exactly(value).rounded_to(rounding);
}

Estimate Estimate::rounded_to(const Rounding& rounding) const {
    return widened(*this, rounding.roundoff, 0, rounding);
}

Estimate Estimate::stored_as(DType dtype) const {
    if (is_integer(dtype)) {
        const double count = std::exp2(size_in_bits(dtype));
        const double least = dtype == DType::u8 ? 0 : -count / 2;
        Estimate whole = clamped(*this, least, least + count - 1);
        whole = {std::isnan(exact) ? 0 : whole.exact, std::nearbyint(whole.low), std::nearbyint(whole.high),
                 false};
        if (may_be_nan) {
            include(whole, 0);
        }
        return whole;
    }
    const Rounding rounding = rounding_of(dtype);
    if (!is_fp8(dtype)) {
        return rounded_to(rounding);
    }
    const double largest = rounding.largest;
    return clamped(clamped(*this, -largest, largest).rounded_to(rounding), -largest, largest);
}

double Estimate::share_of_bound(double result) const {
    if (std::isnan(result)) {
        return may_be_nan ? 0 : infinity;
    }
    const bool within = low <= result && result <= high;
    const double share = (result - exact) / ((result > exact ? high : low) - exact);
    // Beside NaN and infinities there is no distance to measure, only right and wrong.
    if (within) {
        return share > 0 && share <= 1 ? share : 0;
    }
    return share > 1 ? share : infinity;
}

Estimate apply(Operation operation, const Estimate& x, const Estimate& y, const Rounding& rounding) {
    switch (operation) {
    case Operation::add:
        return image(x, y, std::plus{}).rounded_to(rounding);
    case Operation::subtract:
        return image(x, y, std::minus{}).rounded_to(rounding);
    case Operation::multiply:
        return image(x, y, std::multiplies{}).rounded_to(rounding);
    case Operation::divide:
        return image(x, y, std::divides{}).rounded_to(rounding);
    case Operation::negate:
        return image(x, std::negate{});
    case Operation::min:
        return image(x, y, lesser);
    case Operation::max:
        return image(x, y, greater);
    case Operation::abs:
        return image(x, [](double value) { return std::abs(value); });
    case Operation::relu:
        return image(x, [](double value) { return greater(value, 0); });
    case Operation::exp:
        return approximated(x, [](double value) { return std::exp(value); }, rounding);
    case Operation::log:
        return approximated(x, [](double value) { return std::log(value); }, rounding);
    case Operation::sqrt:
        return approximated(x, [](double value) { return std::sqrt(value); }, rounding);
    case Operation::rsqrt:
        return approximated(x, [](double value) { return 1 / std::sqrt(value); }, rounding);
    case Operation::erf:
        return approximated(x, [](double value) { return std::erf(value); }, rounding);
    case Operation::tanh:
        return approximated(x, [](double value) { return std::tanh(value); }, rounding);
    case Operation::sigmoid:
        return approximated(x, sigmoid, rounding);
    case Operation::gelu:
        return approximated_gate(x, gelu, gelu_trough, rounding);
    case Operation::gelu_tanh:
        return approximated_gate(x, gelu_tanh, gelu_tanh_trough, rounding);
    case Operation::silu:
        return approximated_gate(x, silu, silu_trough, rounding);
    case Operation::relu_grad:
        return image(x, relu_grad);
    case Operation::sigmoid_grad:
        return approximated(x, sigmoid_grad, rounding);
    case Operation::tanh_grad:
        return approximated(x, [](double value) { return 4 * sigmoid_grad(2 * value); }, rounding);
    case Operation::gelu_grad:
        return approximated_slope(x, gelu_grad, gelu_steepest, rounding);
    case Operation::gelu_tanh_grad:
        return approximated_slope(x, gelu_tanh_grad, gelu_tanh_steepest, rounding);
    case Operation::silu_grad:
        return approximated_slope(x, silu_grad, silu_steepest, rounding);
    case Operation::less:
    case Operation::equal:
    case Operation::when:
    case Operation::round_to_f16:
    case Operation::round_to_bf16:
        throw Error("verify: the epilogue has an operation that only the graph rewriter makes");
    case Operation::accumulator:
    case Operation::operand:
    case Operation::constant:
        break;
    }
    return x;
}

} // namespace tilework::cli
