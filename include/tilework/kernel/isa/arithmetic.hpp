// The floating-point instructions that the epilogue functions are built from, for f32 and f64.
//
// Host code has no branches and calls no library, so loops over it vectorise given -fno-math-errno and
// -fno-trapping-math. It does not survive -ffast-math.
#pragma once

#include "tilework/kernel/isa/numbers.hpp"

namespace tilework::kernel {

template <class T>
concept Floating = is_same<T, f32> || is_same<T, f64>;

template <Floating Real>
TW_INLINE Real infinity() {
    return bit_cast<f32>(0x7f800000U);
}

namespace isa {

TW_INLINE int count_bits(u32 bits) {
#ifdef __CUDA_ARCH__
    asm("popc.b32 %0, %0;" : "+r"(bits));
    return static_cast<int>(bits);
#else
    return __builtin_popcount(bits);
#endif
}

/// The place of the lowest bit that is set. There must be one.
TW_INLINE int lowest_bit(u32 bits) {
    return count_bits((bits - 1) & ~bits);
}

/// Whether `exp2_approximate` exists for the type. Every target that has it also fuses `multiply_add`.
template <Floating Real>
inline constexpr bool has_exp2 = false;

/// 2ˣ within 2 ulp; subnormal results become 0.
template <Floating Real>
Real exp2_approximate(Real x) = delete;

/// x · y + z, rounded once where the target can do so at full speed.
template <Floating Real>
TW_INLINE Real multiply_add(Real x, Real y, Real z) {
#if defined(__CUDA_ARCH__)
    return ::fma(x, y, z);
#elif defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__AMDGCN__) || defined(TW_EMULATED_TARGET)
    if constexpr (is_same<Real, f32>) {
        return __builtin_fmaf(x, y, z);
    } else {
        return __builtin_fma(x, y, z);
    }
#else
    return x * y + z;
#endif
}

template <Floating Real>
TW_INLINE Real magnitude(Real x) {
#ifdef __CUDA_ARCH__
    return ::fabs(x);
#else
    if constexpr (is_same<Real, f32>) {
        return __builtin_fabsf(x);
    } else {
        return __builtin_fabs(x);
    }
#endif
}

template <Floating Real>
TW_INLINE Real with_sign_of(Real x, Real sign) {
#ifdef __CUDA_ARCH__
    return ::copysign(x, sign);
#else
    if constexpr (is_same<Real, f32>) {
        return __builtin_copysignf(x, sign);
    } else {
        return __builtin_copysign(x, sign);
    }
#endif
}

/// Correctly rounded.
template <Floating Real>
TW_INLINE Real square_root(Real x) {
#ifdef __CUDA_ARCH__
    return ::sqrt(x);
#else
    if constexpr (is_same<Real, f32>) {
        return __builtin_sqrtf(x);
    } else {
        return __builtin_sqrt(x);
    }
#endif
}

template <Floating Real>
TW_INLINE bool is_nan(Real x) {
    return x != x; // NOLINT(misc-redundant-expression): only NaN differs from itself.
}

/// NaN if either is NaN. Put a constant first: x86 then needs a single instruction.
template <Floating Real>
TW_INLINE Real minimum(Real x, Real y) {
    const Real least = x < y ? x : y;
    return is_nan(x) ? x : least;
}

/// As `minimum`.
template <Floating Real>
TW_INLINE Real maximum(Real x, Real y) {
    const Real greatest = x > y ? x : y;
    return is_nan(x) ? x : greatest;
}

/// 1 / x within 1 ulp. A subnormal argument or result may count as 0.
template <Floating Real>
TW_INLINE Real reciprocal(Real x) {
    return 1 / x;
}

/// 1 / √x within 2 ulp.
template <Floating Real>
TW_INLINE Real reciprocal_square_root(Real x) {
    return 1 / square_root(x);
}

#ifdef __CUDA_ARCH__

template <>
inline constexpr bool has_exp2<f32> = true;

TW_INLINE f32 exp2_approximate(f32 x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

TW_INLINE f32 minimum(f32 x, f32 y) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
    return x;
}

TW_INLINE f32 maximum(f32 x, f32 y) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
    return x;
}

TW_INLINE f32 reciprocal(f32 x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

TW_INLINE f32 reciprocal_square_root(f32 x) {
    asm("rsqrt.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

#endif

} // namespace isa

/// NaN if any is NaN. As a tree, its steps need not wait for one another.
template <int first = 0, int length = 0, Floating Real, int count>
TW_INLINE Real least_of(const Real (&values)[count]) {
    constexpr int size = length == 0 ? count : length;
    if constexpr (size == 1) {
        return values[first];
    } else {
        return isa::minimum(least_of<first, size / 2>(values),
                            least_of<first + size / 2, size - size / 2>(values));
    }
}

} // namespace tilework::kernel
