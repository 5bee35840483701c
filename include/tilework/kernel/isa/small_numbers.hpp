// Integers and the floating-point types of 8 and 4 bits, and the conversions among all types.
//
// Conversions to these types round to nearest even and saturate, infinities too. NaN stays NaN in a float and
// becomes 0 in an integer.
#pragma once

#include "tilework/kernel/isa/numbers.hpp"

namespace tilework::kernel {

enum class Specials : u8 {
    none,
    /// The largest magnitude's code is NaN.
    last_is_nan,
    /// The largest exponent holds infinity and NaNs.
    ieee,
    /// The code of -0 is the one NaN.
    no_negative_zero,
};

/// A sign, an exponent and a fraction in the low `width` bits of a byte.
template <int width, int fraction_bits, int bias, Specials specials>
struct Minifloat {
    u8 bits;

    static constexpr u32 sign = 1U << (width - 1);
    /// The code of the largest finite number.
    static constexpr u32 largest =
        sign - 1 -
        (specials == Specials::ieee ? 1U << fraction_bits : u32{specials == Specials::last_is_nan});

    [[nodiscard]] TW_INLINE f32 value() const {
        constexpr u32 quiet_nan = 0x7fc00000;
        constexpr u32 infinity = 0x7f800000;
        const u32 magnitude = bits & (sign - 1);
        u32 wide = magnitude < (1U << fraction_bits)
                       ? bit_cast<u32>(static_cast<f32>(static_cast<int>(magnitude)) * power(least_exponent))
                       : widened(magnitude);
        if constexpr (specials == Specials::no_negative_zero) {
            wide = bits == sign ? quiet_nan : wide;
        } else if constexpr (specials != Specials::none) {
            wide = magnitude > largest ? quiet_nan : wide;
            wide = specials == Specials::ieee && magnitude == largest + 1 ? infinity : wide;
        }
        return bit_cast<f32>(wide | (bits & sign) << (32 - width));
    }

    static TW_INLINE Minifloat nearest(f32 x) {
        static_assert(specials != Specials::none, "this type has no code for NaN");
        constexpr u32 infinity = 0x7f800000;
        const u32 given = bit_cast<u32>(x) & 0x7fffffffU;
        const u32 magnitude = lesser(given, widened(largest));
        const u32 normal =
            (magnitude - bias_difference + ((1U << (dropped - 1)) - 1) + ((magnitude >> dropped) & 1U)) >>
            dropped;
        // Just above this power f32's spacing is that of the subnormals, so the addition does the rounding.
        const f32 pivot = power(least_exponent + 23);
        const u32 subnormal = bit_cast<u32>(bit_cast<f32>(magnitude) + pivot) - bit_cast<u32>(pivot);
        const u32 code = magnitude < widened(1U << fraction_bits) ? subnormal : normal;
        const u32 with_sign = code | (bit_cast<u32>(x) >> (32 - width) & sign);
        if constexpr (specials == Specials::no_negative_zero) {
            const u32 finite = code == 0 ? 0 : with_sign;
            return {static_cast<u8>(given > infinity ? sign : finite)};
        } else {
            return {static_cast<u8>(given > infinity ? sign - 1 : with_sign)};
        }
    }

private:
    static constexpr int dropped = 23 - fraction_bits;
    static constexpr int least_exponent = 1 - bias - fraction_bits;
    static constexpr u32 bias_difference = (127 - bias) << 23;

    static TW_INLINE constexpr u32 widened(u32 normal) { return (normal << dropped) + bias_difference; }
    static TW_INLINE f32 power(int exponent) { return bit_cast<f32>((127 + exponent) << 23); }
};

using e4m3 = Minifloat<8, 3, 7, Specials::last_is_nan>;
using e5m2 = Minifloat<8, 2, 15, Specials::ieee>;
using e4m3fnuz = Minifloat<8, 3, 8, Specials::no_negative_zero>;
using e5m2fnuz = Minifloat<8, 2, 16, Specials::no_negative_zero>;
using e2m1 = Minifloat<4, 1, 1, Specials::none>;

/// 2 to the power of `bits` − 127, or NaN for 255.
struct e8m0 {
    u8 bits;
};

/// From −8 to 7, in the low four bits.
struct i4 {
    u8 bits;
};

/// In memory. A lone 4-bit number takes a byte, of which it ignores the high half.
template <class T>
inline constexpr int bits_of = is_same<T, e2m1> || is_same<T, i4> ? 4 : 8 * static_cast<int>(sizeof(T));

template <class T>
inline constexpr bool is_fp8 =
    is_same<T, e4m3> || is_same<T, e5m2> || is_same<T, e4m3fnuz> || is_same<T, e5m2fnuz>;

template <class T>
inline constexpr bool is_integer = is_same<T, i4> || is_same<T, i8> || is_same<T, u8> || is_same<T, i32>;

/// What products of T are summed in.
template <class T>
using SumOf = Choose<is_integer<T>, i32, Choose<is_same<T, f64>, f64, f32>>;

template <int width, int fraction_bits, int bias, Specials specials>
TW_INLINE f32 to_f32(Minifloat<width, fraction_bits, bias, specials> x) {
    return x.value();
}

TW_INLINE f32 to_f32(e8m0 x) {
    // The top bit of the fraction makes 2⁻¹²⁷ of the exponent 0, and NaN of 255.
    constexpr u32 top_of_fraction = 1U << 22;
    return bit_cast<f32>(u32{x.bits} << 23 | (x.bits == 0 || x.bits == 255 ? top_of_fraction : 0));
}

TW_INLINE f32 to_f32(i4 x) {
    return static_cast<f32>(((x.bits & 15) ^ 8) - 8);
}

/// i8 and u8 come here too.
TW_INLINE f32 to_f32(i32 x) {
    return static_cast<f32>(x);
}

/// The nearest integer from `low` to `high`, which must be far below where Real stops counting in ones.
template <class Real>
TW_INLINE i32 saturated(Real x, Real low, Real high) {
    constexpr Real pivot = is_same<Real, f32> ? 0x1.8p23 : 0x1.8p52;
    const Real below = x <= high ? x : (x > high ? high : 0);
    return static_cast<i32>((below < low ? low : below) + pivot - pivot);
}

/// Any type to any that can be an output, with one rounding. From f64 that leaves f32 and i32.
template <class To, class From>
TW_INLINE To cast(From x) {
    if constexpr (is_same<To, From>) {
        return x;
    } else if constexpr (is_same<To, f64>) {
        return cast<Choose<is_same<From, i32>, i32, f32>>(x);
    } else if constexpr (is_same<To, i32>) {
        return saturated<f64>(cast<f64>(x), -0x1p31, 0x1p31 - 1);
    } else if constexpr (is_integer<To>) {
        return static_cast<To>(is_same<To, i8> ? saturated<f32>(to_f32(x), -128, 127)
                                               : saturated<f32>(to_f32(x), 0, 255));
    } else if constexpr (is_fp8<To>) {
        return To::nearest(to_f32(x));
    } else {
        return round_to<To>(to_f32(x));
    }
}

/// Casts two numbers to a type of one byte and packs them, `low` at the lower address.
template <class T>
TW_INLINE u16 cast_pair_to_bytes(f32 low, f32 high) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 890
    if constexpr (is_same<T, e4m3> || is_same<T, e5m2>) {
        u16 pair;
        if constexpr (is_same<T, e4m3>) {
            asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
        } else {
            asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
        }
        return pair;
    }
#endif
    return static_cast<u16>(bit_cast<u8>(cast<T>(low)) | bit_cast<u8>(cast<T>(high)) << 8);
}

/// Elements 2 `index` and 2 `index` + 1 of a word of 8-bit or 4-bit numbers, as a packed pair of f16 or bf16.
template <class Wide, class Narrow>
TW_INLINE u32 widen_pair(u32 word, int index) {
    constexpr int width = bits_of<Narrow>;
#ifdef __CUDA_ARCH__
    // An integer in the low bits of the fraction of 1024 (f16) or 128 (bf16) is added to that number.
    constexpr u32 pivots = is_same<Wide, f16> ? 0x64006400 : 0x43004300;
    const auto bytes = [&](u32 selector) {
        u32 chosen;
        asm("prmt.b32 %0, %1, 0, %2;" : "=r"(chosen) : "r"(word), "r"(selector));
        return chosen;
    };
    const auto masked = [](u32 bits, u32 mask, u32 flipped) {
        asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(bits) : "r"(mask), "r"(flipped));
        return bits;
    };
    const auto difference = [](u32 x, u32 y) {
        if constexpr (is_same<Wide, f16>) {
            asm("sub.f16x2 %0, %0, %1;" : "+r"(x) : "r"(y));
        } else {
            asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(x) : "r"(y), "r"(0xbf80bf80));
        }
        return x;
    };
    if constexpr (is_same<Narrow, i4>) {
        constexpr u32 eights = pivots | 0x00080008;
        return difference(masked(bytes(0x4440 + index) * 0x1001, 0x000f000f, eights), eights);
    } else if constexpr (is_same<Narrow, i8>) {
        // bf16 has room for seven bits, and the sign bit doubles its pivot.
        const u32 spread = bytes(0x4140 + index * 0x0202);
        return difference(masked(spread, 0x007f007f, pivots), masked(spread, 0x00800080, pivots));
    } else if constexpr (is_same<Narrow, u8>) {
        constexpr u32 doubled_pivots = is_same<Wide, f16> ? 0x68006800 : 0x43804380;
        const u32 spread = bytes(0x4140 + index * 0x0202);
        return difference(masked(spread, 0x007f007f, pivots),
                          difference(doubled_pivots, masked(spread, 0x00800080, pivots)));
    } else if constexpr (is_same<Narrow, e2m1>) {
        // With its fraction in place, the number is only too small by the difference of the biases.
        constexpr int shift = is_same<Wide, f16> ? 9 : 6;
        const u32 spread = bytes(0x4440 + index) * 0x1001;
        u32 small = masked(spread << shift, 0x00070007 << shift, spread << 12 & 0x80008000);
        if constexpr (is_same<Wide, f16>) {
            asm("mul.f16x2 %0, %0, %1;" : "+r"(small) : "r"(0x74007400));
        } else {
            asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(small) : "r"(0x7e807e80), "r"(0x80008000));
        }
        return small;
    } else if constexpr (is_same<Narrow, e5m2> || is_same<Narrow, e4m3>) {
        // e5m2 is the high byte of an f16.
        u32 halves = bytes(0x1404 + index * 0x2020);
        if constexpr (is_same<Narrow, e4m3> && __CUDA_ARCH__ >= 890) {
            asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(static_cast<u16>(word >> 16 * index)));
        } else if constexpr (is_same<Narrow, e4m3>) {
            // One bit lower, e4m3 is an f16 that is 256 times too small. Only NaN's code carries into the
            // sign.
            const u32 magnitudes = halves & 0x7f007f00;
            const u32 nans = (magnitudes + 0x01000100) & 0x80008000;
            halves = masked(halves, 0x80008000, magnitudes >> 1) | (nans - (nans >> 8));
            asm("mul.f16x2 %0, %0, %1;" : "+r"(halves) : "r"(0x5c005c00));
        }
        return is_same<Wide, f16> ? halves
                                  : round_pair_to<bf16>(half_of_pair_to_f32<f16>(halves, false),
                                                        half_of_pair_to_f32<f16>(halves, true));
    }
#endif
    const u32 pair = word >> (2 * width * index);
    const f32 low = to_f32(bit_cast<Narrow>(static_cast<u8>(pair)));
    const f32 high = to_f32(bit_cast<Narrow>(static_cast<u8>(pair >> width)));
    // Nothing is lost, and few targets have an instruction that rounds to bf16.
    return is_same<Wide, bf16> ? bit_cast<u32>(low) >> 16 | (bit_cast<u32>(high) & 0xffff0000U)
                               : round_pair_to<Wide>(low, high);
}

} // namespace tilework::kernel
