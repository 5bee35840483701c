// Exponentials and the logarithm, by range reduction and a polynomial.
//
// Exponents are handled as floating-point numbers and by shifts, because SSE2 and AVX2 cannot convert 64-bit
// integers and SSE2 cannot compare them.
#pragma once

#include "tilework/kernel/epilogue/polynomials.hpp"
#include "tilework/kernel/isa/arithmetic.hpp"

namespace tilework::kernel {

namespace exponential {

template <Floating Real>
struct Format;

template <>
struct Format<f32> {
    using Bits = u32;
    static constexpr int fraction_bits = 23;
    static constexpr int bias = 127;
};

template <>
struct Format<f64> {
    using Bits = u64;
    static constexpr int fraction_bits = 52;
    static constexpr int bias = 1023;
};

template <Floating Real>
struct Constants : Format<Real> {
    using Format<Real>::fraction_bits;
    using Format<Real>::bias;

    static constexpr Real log2_e = static_cast<Real>(1.4426950408889634074);
    static constexpr Real ln2 = static_cast<Real>(0.69314718055994530942);
    /// ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
    static constexpr Real ln2_high = static_cast<Real>(0.693145751953125);
    static constexpr Real ln2_low = static_cast<Real>(1.4286068203094172321e-6);
    /// From here to its double, numbers are 1 apart, so the low bits of the sum with an integer hold it.
    static constexpr Real unit_spacing = static_cast<Real>(u64{1} << fraction_bits);
    /// exp is 0 from `underflow` down, and infinite from `overflow` up.
    static constexpr Real underflow = -(bias + fraction_bits + 1) * ln2;
    static constexpr Real overflow = (bias + 2) * ln2;
};

/// The integer nearest to x · factor, which must be far below 1 / epsilon.
template <Floating Real>
TW_INLINE Real round_product(Real x, Real factor) {
    constexpr Real shifter = Real{1.5} * Constants<Real>::unit_spacing;
    return isa::multiply_add(x, factor, shifter) - shifter;
}

/// 2ⁿ for an integer from -bias, which gives 0, to bias + 1, which gives infinity.
template <Floating Real>
TW_INLINE Real power_of_two(Real n) {
    using Is = Constants<Real>;
    return bit_cast<Real>(bit_cast<typename Is::Bits>(n + (Is::unit_spacing + Is::bias))
                          << Is::fraction_bits);
}

/// exp(x) for |x| ≤ ln(2) / 2.
template <Floating Real>
TW_INLINE Real exp_near_zero(Real x) {
    return isa::multiply_add(x * x, fitted::exp_rest(x), x) + 1;
}

/// 2ˣ, quickly. Subnormal results may become 0, and those of the highest binade infinite.
template <Floating Real>
TW_INLINE Real exp2_normal(Real x) {
    using Is = Constants<Real>;
    if constexpr (isa::has_exp2<Real>) {
        return isa::exp2_approximate(x);
    } else {
        const Real clamped = isa::minimum(Real{Is::bias + 1}, isa::maximum(Real{-Is::bias}, x));
        const Real n = round_product(clamped, Real{1});
        return exp_near_zero((clamped - n) * Is::ln2) * power_of_two(n);
    }
}

/// exp(x) for x from `underflow` to 0, quickly. Subnormal results may become 0.
template <Floating Real>
TW_INLINE Real exp_normal(Real x) {
    using Is = Constants<Real>;
    const Real n = isa::has_exp2<Real> ? x * Is::log2_e : round_product(x, Is::log2_e);
    const Real rest = isa::multiply_add(n, -Is::ln2_low, isa::multiply_add(n, -Is::ln2_high, x));
    if constexpr (isa::has_exp2<Real>) {
        // Rounding n would cost |x| ulp. `rest` is what it lost, and so small that exp(rest) = 1 + rest.
        const Real power = isa::exp2_approximate(n);
        return isa::multiply_add(power, rest, power);
    } else {
        return exp_near_zero(rest) * power_of_two(isa::maximum(Real{-Is::bias}, n));
    }
}

} // namespace exponential

template <Floating Real>
TW_INLINE Real exp(Real x) {
    using exponential::power_of_two;
    using exponential::round_product;
    using Is = exponential::Constants<Real>;
    const Real clamped = isa::minimum(Is::overflow, isa::maximum(Is::underflow, x));
    const Real n = round_product(clamped, Is::log2_e);
    const Real rest = isa::multiply_add(n, -Is::ln2_low, isa::multiply_add(n, -Is::ln2_high, clamped));
    // 2ⁿ may be out of range where the result is not, so it is applied in two halves.
    const Real half = round_product(n, Real{0.5});
    return exponential::exp_near_zero(rest) * power_of_two(half) * power_of_two(n - half);
}

template <Floating Real>
TW_INLINE Real log(Real x) {
    using Is = exponential::Constants<Real>;
    using Bits = typename Is::Bits;
    constexpr Bits fraction_mask = (Bits{1} << Is::fraction_bits) - 1;
    const Real smallest_normal = exponential::power_of_two(Real{1 - Is::bias});
    const Real infinity = kernel::infinity<Real>();
    const Real not_a_number = bit_cast<Real>(bit_cast<Bits>(infinity) | fraction_mask);

    const bool subnormal = x < smallest_normal;
    const Real normal = x * (subnormal ? Is::unit_spacing : Real{1});
    const Real bias = subnormal ? Real{Is::bias + Is::fraction_bits} : Real{Is::bias};

    // x = 2ⁿ (1 + f), with 1 + f between √½ and √2: the offset makes the exponent step at √2.
    const Bits root_half = bit_cast<Bits>(static_cast<Real>(0.70710678118654752440));
    const Bits offset = bit_cast<Bits>(normal) + (bit_cast<Bits>(Real{1}) - root_half);
    const Real f = bit_cast<Real>((offset & fraction_mask) + root_half) - 1;
    const Real n = bit_cast<Real>((offset >> Is::fraction_bits) | bit_cast<Bits>(Real{Is::unit_spacing})) -
                   (Is::unit_spacing + bias);

    // log(1 + f) = 2 atanh(s), and 2s = f - sf. Led by the exact f, the sum hardly feels the error in s.
    const Real s = f * isa::reciprocal(2 + f);
    const Real correction = s * isa::multiply_add(s * s, fitted::atanh_rest(s * s), -f);
    const Real finite = isa::multiply_add(n, Is::ln2_high, isa::multiply_add(n, Is::ln2_low, correction) + f);

    const Real not_positive = x == 0 ? -infinity : not_a_number;
    const Real positive = x < infinity ? finite : x;
    return x <= 0 ? not_positive : positive;
}

} // namespace tilework::kernel
