// The functions that an epilogue can apply, in f32 and f64, each defined once for every target.
// exp and log are in exponential.hpp. All but the comparisons and `when` pass NaN on;
// docs/epilogues.md gives their accuracy.
//
// Call them as `kernel::min(x, y)`: CUDA and <math.h> declare global functions with the same names.
#pragma once

#include "tilework/kernel/epilogue/exponential.hpp"
#include "tilework/kernel/epilogue/polynomials.hpp"
#include "tilework/kernel/isa/arithmetic.hpp"
#include "tilework/kernel/isa/numbers.hpp"

namespace tilework::kernel {

template <Floating Real>
TW_INLINE Real add(Real x, Real y) {
    return x + y;
}

template <Floating Real>
TW_INLINE Real subtract(Real x, Real y) {
    return x - y;
}

template <Floating Real>
TW_INLINE Real multiply(Real x, Real y) {
    return x * y;
}

template <Floating Real>
TW_INLINE Real divide(Real x, Real y) {
    return x / y;
}

template <Floating Real>
TW_INLINE Real negate(Real x) {
    return -x;
}

/// These two give 1 or 0, and 0 for NaN.
template <Floating Real>
TW_INLINE Real less(Real x, Real y) {
    return x < y ? Real{1} : Real{0};
}

template <Floating Real>
TW_INLINE Real equal(Real x, Real y) {
    return x == y ? Real{1} : Real{0};
}

/// x if the condition is not 0. Otherwise -0, which leaves whatever it is added to as it is.
template <Floating Real>
TW_INLINE Real when(Real condition, Real x) {
    return condition != 0 ? x : -Real{0};
}

template <Floating Real>
TW_INLINE Real round_to_f16(Real x) {
    return to_f32(round_to<f16>(static_cast<f32>(x)));
}

template <Floating Real>
TW_INLINE Real round_to_bf16(Real x) {
    return to_f32(round_to<bf16>(static_cast<f32>(x)));
}

template <Floating Real>
TW_INLINE Real min(Real x, Real y) {
    return isa::minimum(x, y);
}

template <Floating Real>
TW_INLINE Real max(Real x, Real y) {
    return isa::maximum(x, y);
}

template <Floating Real>
TW_INLINE Real abs(Real x) {
    return isa::magnitude(x);
}

template <Floating Real>
TW_INLINE Real sqrt(Real x) {
    return isa::square_root(x);
}

template <Floating Real>
TW_INLINE Real rsqrt(Real x) {
    return isa::reciprocal_square_root(x);
}

template <Floating Real>
TW_INLINE Real relu(Real x) {
    return isa::maximum(Real{0}, x);
}

namespace gaussian {

/// From here on, `tail` is 0.
template <Floating Real>
inline constexpr Real tail_end = is_same<Real, f32> ? 14 : 39;

/// Φ(-a), the probability that a standard normal variable exceeds a, for a from 0 to `tail_end`.
/// In f32 its logarithm is a short polynomial, which gives a small absolute error for one exponential.
TW_INLINE f32 tail(f32 a) {
    return exponential::exp2_normal(isa::multiply_add(fitted::log2_tail_slope(a), a, -1.0F));
}

TW_INLINE f64 tail(f64 a) {
    const f64 scale = isa::reciprocal(a + 4);
    return kernel::exp(-0.5 * a * a) * scale * fitted::scaled_tail((a - 4) * scale);
}

} // namespace gaussian

template <Floating Real>
TW_INLINE Real erf(Real x) {
    constexpr auto root_two = static_cast<Real>(1.4142135623730950488);
    const Real tail = gaussian::tail(isa::minimum(gaussian::tail_end<Real>, root_two * isa::magnitude(x)));
    const Real far = isa::with_sign_of(isa::multiply_add(Real{-2}, tail, Real{1}), x);
    const Real near = isa::multiply_add(x, fitted::erf_rest(x * x), x);
    return isa::magnitude(x) < 1 ? near : far;
}

template <Floating Real>
TW_INLINE Real tanh(Real x) {
    constexpr Real series_end = 0.625;
    const Real a = isa::magnitude(x);
    const Real growth = exponential::exp2_normal(a * (2 * exponential::Constants<Real>::log2_e));
    const Real far = isa::multiply_add(Real{-2}, isa::reciprocal(growth + 1), Real{1});
    const Real near = isa::multiply_add(a * (a * a), fitted::tanh_rest(a * a), a);
    return isa::with_sign_of(a < series_end ? near : far, x);
}

template <Floating Real>
TW_INLINE Real sigmoid(Real x) {
    const Real decay = kernel::exp(-isa::magnitude(x));
    return (x < 0 ? decay : Real{1}) * isa::reciprocal(1 + decay);
}

/// x Φ(x), as relu(x) - |x| Φ(-|x|): one formula for both signs, and no cancellation in either.
template <Floating Real>
TW_INLINE Real gelu(Real x) {
    const Real a = isa::minimum(gaussian::tail_end<Real>, isa::magnitude(x));
    return isa::multiply_add(-a, gaussian::tail(a), relu(x));
}

/// x (1 + tanh(u)) / 2 with u = √(2/π) (x + 0.044715 x³), as x / (1 + exp(-2u)), which does not cancel.
template <Floating Real>
TW_INLINE Real gelu_tanh(Real x) {
    constexpr f64 slope = -2 * 0.79788456080286535588 * exponential::Constants<f64>::log2_e;
    constexpr auto linear = static_cast<Real>(slope);
    constexpr auto cubic = static_cast<Real>(slope * 0.044715);
    // The result is 0 long before this, and -∞ · 0 would be NaN.
    const Real bounded = isa::maximum(-gaussian::tail_end<Real>, x);
    const Real odds = exponential::exp2_normal(bounded * isa::multiply_add(bounded * bounded, cubic, linear));
    return bounded * isa::reciprocal(1 + odds);
}

/// x sigmoid(x), folded about 0 as `gelu` is.
template <Floating Real>
TW_INLINE Real silu(Real x) {
    const Real a = isa::minimum(-exponential::Constants<Real>::underflow, isa::magnitude(x));
    const Real decay = exponential::exp_normal(-a);
    return isa::multiply_add(-a * decay, isa::reciprocal(1 + decay), relu(x));
}

/// 0 at 0, as in PyTorch.
template <Floating Real>
TW_INLINE Real relu_grad(Real x) {
    const Real not_positive = isa::is_nan(x) ? x : Real{0};
    return x > 0 ? Real{1} : not_positive;
}

template <Floating Real>
TW_INLINE Real sigmoid_grad(Real x) {
    const Real decay = kernel::exp(-isa::magnitude(x));
    return decay * isa::reciprocal(isa::multiply_add(decay, decay + 2, Real{1}));
}

/// As 1 - tanh² it would cancel.
template <Floating Real>
TW_INLINE Real tanh_grad(Real x) {
    return 4 * sigmoid_grad(2 * x);
}

/// The slope at x of an activation with f(x) - f(-x) = x, from its slope at -|x|.
template <Floating Real>
TW_INLINE Real unfolded_slope(Real x, Real slope_below) {
    return x > 0 ? 1 - slope_below : slope_below;
}

/// Φ(x) + x φ(x).
template <Floating Real>
TW_INLINE Real gelu_grad(Real x) {
    constexpr auto peak = static_cast<Real>(0.39894228040143267794);
    const Real a = isa::minimum(gaussian::tail_end<Real>, isa::magnitude(x));
    const Real bell = exponential::exp2_normal(a * a * (-exponential::Constants<Real>::log2_e / 2));
    return unfolded_slope(x, isa::multiply_add(a * -peak, bell, gaussian::tail(a)));
}

/// The slope of x sigmoid(v(x)) at x = -a, for an odd v, from exp(-v(a)) and a v'(a).
template <Floating Real>
TW_INLINE Real gate_slope_below(Real decay, Real steepness) {
    const Real open = isa::reciprocal(1 + decay);
    return decay * open * isa::multiply_add(-steepness, open, Real{1});
}

template <Floating Real>
TW_INLINE Real gelu_tanh_grad(Real x) {
    constexpr auto linear = static_cast<Real>(2 * 0.79788456080286535588);
    constexpr auto cubic = static_cast<Real>(2 * 0.79788456080286535588 * 0.044715);
    const Real a = isa::minimum(gaussian::tail_end<Real>, isa::magnitude(x));
    const Real v = a * isa::multiply_add(a * a, cubic, linear);
    const Real decay = exponential::exp2_normal(v * -exponential::Constants<Real>::log2_e);
    return unfolded_slope(x, gate_slope_below(decay, a * isa::multiply_add(a * a, 3 * cubic, linear)));
}

template <Floating Real>
TW_INLINE Real silu_grad(Real x) {
    const Real a = isa::minimum(-exponential::Constants<Real>::underflow, isa::magnitude(x));
    return unfolded_slope(x, gate_slope_below(exponential::exp_normal(-a), a));
}

} // namespace tilework::kernel
