// Narrow floating-point types, held as bits, and their conversions. All round to nearest, ties to even.
#pragma once

#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::kernel {

using f64 = double;
using f32 = float;

struct f16 {
    u16 bits;
};

struct bf16 {
    u16 bits;
};

/// An f32 in memory, of which a matrix instruction uses 10 bits of the fraction.
struct tf32 {
    u32 bits;
};

TW_INLINE f32 to_f32(f64 x) {
    return static_cast<f32>(x);
}

TW_INLINE f32 to_f32(f32 x) {
    return x;
}

TW_INLINE f32 to_f32(bf16 x) {
    return bit_cast<f32>(static_cast<u32>(x.bits) << 16);
}

TW_INLINE f32 to_f32(f16 x) {
#ifdef __CUDA_ARCH__
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
#elif defined(__AMDGCN__)
    return static_cast<f32>(bit_cast<_Float16>(x.bits));
#else
    constexpr u32 smallest_normal = 0x0400;
    constexpr u32 infinity = 0x7c00;
    constexpr u32 bias_difference = (127 - 15) << 23;
    const u32 magnitude = x.bits & 0x7fffU;
    // The largest exponent moves twice as far, to f32's largest.
    const u32 normal = (magnitude << 13) + (magnitude >= infinity ? 2 * bias_difference : bias_difference);
    const u32 subnormal = bit_cast<u32>(static_cast<f32>(static_cast<int>(magnitude)) * 0x1p-24F);
    return bit_cast<f32>((magnitude < smallest_normal ? subnormal : normal) | ((x.bits & 0x8000U) << 16));
#endif
}

/// One of two 16-bit numbers that are packed in a register.
template <class T>
TW_INLINE f32 half_of_pair_to_f32(u32 pair, bool high) {
    if constexpr (is_same<T, bf16>) {
        return bit_cast<f32>(high ? pair & 0xffff0000U : pair << 16);
    } else {
        return to_f32(T{static_cast<u16>(high ? pair >> 16 : pair)});
    }
}

template <class T>
TW_INLINE T round_to(f32 x) {
    return x;
}

template <>
TW_INLINE bf16 round_to<bf16>(f32 x) {
#ifdef __CUDA_ARCH__
    bf16 narrow;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
#else
    constexpr u32 infinity = 0x7f800000;
    constexpr u32 quiet = 0x00400000;
    const u32 bits = bit_cast<u32>(x);
    const u32 rounded = (bits & 0x7fffffffU) > infinity ? bits | quiet : bits + 0x7fffU + ((bits >> 16) & 1U);
    return {static_cast<u16>(rounded >> 16)};
#endif
}

template <>
TW_INLINE f16 round_to<f16>(f32 x) {
#ifdef __CUDA_ARCH__
    f16 narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
#elif defined(__AMDGCN__)
    return {bit_cast<u16>(static_cast<_Float16>(x))};
#else
    constexpr u32 infinity = 0x7f800000;
    constexpr u32 overflow = (127 + 16) << 23;
    constexpr u32 smallest_normal = (127 - 14) << 23;
    constexpr u32 bias_difference = (127 - 15) << 23;
    const u32 bits = bit_cast<u32>(x);
    const u32 magnitude = bits & 0x7fffffffU;
    const u32 normal = (magnitude - bias_difference + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    // Between 0.5 and 1, f32's spacing is that of f16's subnormals, so the addition does the rounding.
    const u32 subnormal = bit_cast<u32>(bit_cast<f32>(magnitude) + 0.5F) - bit_cast<u32>(0.5F);
    const u32 finite = magnitude < smallest_normal ? subnormal : normal;
    const u32 special = magnitude > infinity ? 0x7e00U : 0x7c00U;
    return {static_cast<u16>((magnitude < overflow ? finite : special) | ((bits >> 16) & 0x8000U))};
#endif
}

/// Rounds two numbers to a 16-bit type and packs them, `low` at the lower address.
template <class T>
TW_INLINE u32 round_pair_to(f32 low, f32 high) {
    static_assert(sizeof(T) == 2, "a pair fills 32 bits");
#ifdef __CUDA_ARCH__
    u32 pair;
    if constexpr (is_same<T, bf16>) {
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    } else {
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    }
    return pair;
#else
    return round_to<T>(low).bits | (static_cast<u32>(round_to<T>(high).bits) << 16);
#endif
}

} // namespace tilework::kernel
