// AMD's matrix and dot-product instructions. The emulator defines the builtins under their own names.
#pragma once

#include "tilework/kernel/isa/primitives.hpp"

namespace tilework::kernel {

namespace isa {

#ifdef __HIP__
/// A builtin's operand. It converts to the vector type that the builtin declares, whatever its elements.
template <class Registers>
struct Operand {
    Registers registers;

    template <class Declared>
        requires(sizeof(Declared) == sizeof(Registers))
    TW_DEVICE operator Declared() const {
        return bit_cast<Declared>(registers);
    }
};
#endif

/// Calls `instruction(a, b, d)` and puts its result back in `d`.
template <int count, class Sum, class Registers, class Call>
TW_DEVICE void accumulate(Sum* d, const Registers& a, const Registers& b, Call instruction) {
    Vector<Sum, count> sums;
    TW_UNROLL
    for (int i = 0; i < count; ++i) {
        sums.values[i] = d[i];
    }
    sums = bit_cast<Vector<Sum, count>>(
        instruction(Operand<Registers>{a}, Operand<Registers>{b}, Operand<Vector<Sum, count>>{sums}));
    TW_UNROLL
    for (int i = 0; i < count; ++i) {
        d[i] = sums.values[i];
    }
}

/// The builtins say fp8 and bf8, and mean the chip's own flavour.
using fp8 = Choose<this_target.fp8 == Fp8::fnuz, e4m3fnuz, e4m3>;
using bf8 = Choose<this_target.fp8 == Fp8::fnuz, e5m2fnuz, e5m2>;

/// How the scaled MFMA is told an operand's type.
template <class T>
    requires(is_same<T, e4m3> || is_same<T, e5m2> || is_same<T, e2m1>)
inline constexpr int format_code = is_same<T, e2m1> ? 4 : int{is_same<T, e5m2>};

/// Its builtin takes eight words of every type, and ignores those that a 4-bit one leaves over.
template <int words>
TW_DEVICE Vector<u32, 8> padded(const Vector<u32, words>& operand) {
    Vector<u32, 8> all{};
    TW_UNROLL
    for (int i = 0; i < words; ++i) {
        all.values[i] = operand.values[i];
    }
    return all;
}

} // namespace isa

// For a form that does not exist these lambdas return nothing, which does not compile.

template <class A, class B, int size, int words>
TW_DEVICE void mfma(SumOf<A>* d, const Vector<u32, words>& a, const Vector<u32, words>& b) {
    isa::accumulate<size * size / 64>(d, a, b, [](auto x, auto y, auto sums) {
    // clang-format off
#define TW_MFMA(a_type, b_type, operand_words, sum, name_16, name_32)                                        \
        if constexpr (is_same<A, a_type> && is_same<B, b_type> && words == (operand_words)) {                \
            if constexpr (size == 16) {                                                                      \
                return __builtin_amdgcn_mfma_##sum##_16x16x##name_16(x, y, sums, 0, 0, 0);                   \
            } else {                                                                                         \
                return __builtin_amdgcn_mfma_##sum##_32x32x##name_32(x, y, sums, 0, 0, 0);                   \
            }                                                                                                \
        }
        TW_MFMA(f32, f32, 1, f32, 4f32, 2f32)
        TW_MFMA(tf32, tf32, 2, f32, 8_xf32, 4_xf32)
        TW_MFMA(f16, f16, 2, f32, 16f16, 8f16)
        TW_MFMA(f16, f16, 4, f32, 32_f16, 16_f16)
        TW_MFMA(bf16, bf16, 1, f32, 8bf16, 4bf16)
        TW_MFMA(bf16, bf16, 2, f32, 16bf16_1k, 8bf16_1k)
        TW_MFMA(bf16, bf16, 4, f32, 32_bf16, 16_bf16)
        TW_MFMA(isa::fp8, isa::fp8, 2, f32, 32_fp8_fp8, 16_fp8_fp8)
        TW_MFMA(isa::fp8, isa::bf8, 2, f32, 32_fp8_bf8, 16_fp8_bf8)
        TW_MFMA(isa::bf8, isa::fp8, 2, f32, 32_bf8_fp8, 16_bf8_fp8)
        TW_MFMA(isa::bf8, isa::bf8, 2, f32, 32_bf8_bf8, 16_bf8_bf8)
        TW_MFMA(i8, i8, 1, i32, 16i8, 8i8)
        TW_MFMA(i8, i8, 2, i32, 32_i8, 16_i8)
        TW_MFMA(i8, i8, 4, i32, 64_i8, 32_i8)
#undef TW_MFMA
        // clang-format on
        if constexpr (is_same<A, f64> && is_same<B, f64> && size == 16) {
            return __builtin_amdgcn_mfma_f64_16x16x4f64(x, y, sums, 0, 0, 0);
        }
    });
}

template <class A, class B, int size, int a_words, int b_words>
TW_DEVICE void scaled_mfma(f32* d, const Vector<u32, a_words>& a, const Vector<u32, b_words>& b, e8m0 a_scale,
                           e8m0 b_scale) {
    isa::accumulate<size * size / 64>(d, isa::padded(a), isa::padded(b), [&](auto x, auto y, auto sums) {
        constexpr int a_code = isa::format_code<A>;
        constexpr int b_code = isa::format_code<B>;
        // The zeros choose the lowest byte of each scale's register.
        if constexpr (size == 16) {
            return __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(x, y, sums, a_code, b_code, 0,
                                                                    a_scale.bits, 0, b_scale.bits);
        } else {
            return __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4(x, y, sums, a_code, b_code, 0,
                                                                   a_scale.bits, 0, b_scale.bits);
        }
    });
}

template <class A, class B, int words>
TW_DEVICE void wmma(SumOf<A>* d, const Vector<u32, words>& a, const Vector<u32, words>& b) {
    isa::accumulate<8>(d, a, b, [](auto x, auto y, auto sums) {
    // clang-format off
#define TW_WMMA(a_type, b_type, operand_words, name)                                                         \
        if constexpr (is_same<A, a_type> && is_same<B, b_type> && words == (operand_words)) {                \
            return __builtin_amdgcn_wmma_f32_16x16x16_##name(x, y, sums);                                    \
        }
        TW_WMMA(f16, f16, 8, f16_w32)
        TW_WMMA(bf16, bf16, 8, bf16_w32)
        TW_WMMA(f16, f16, 4, f16_w32_gfx12)
        TW_WMMA(bf16, bf16, 4, bf16_w32_gfx12)
        TW_WMMA(e4m3, e4m3, 2, fp8_fp8_w32_gfx12)
        TW_WMMA(e4m3, e5m2, 2, fp8_bf8_w32_gfx12)
        TW_WMMA(e5m2, e4m3, 2, bf8_fp8_w32_gfx12)
        TW_WMMA(e5m2, e5m2, 2, bf8_bf8_w32_gfx12)
#undef TW_WMMA
        // clang-format on
        // A flag before each operand says that it is signed, and the last would make the sums saturate.
        if constexpr (is_integer<A> && words == 4) {
            return __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(is_same<A, i8>, x, is_same<B, i8>, y, sums,
                                                              false);
        } else if constexpr (is_integer<A>) {
            return __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(is_same<A, i8>, x, is_same<B, i8>, y,
                                                                    sums, false);
        }
    });
}

template <class T>
TW_DEVICE i32 dot4(u32 a, u32 b, i32 sum) {
    if constexpr (is_same<T, i8>) {
        return __builtin_amdgcn_sdot4(static_cast<i32>(a), static_cast<i32>(b), sum, false);
    } else {
        return static_cast<i32>(__builtin_amdgcn_udot4(a, b, static_cast<u32>(sum), false));
    }
}

template <class T>
TW_DEVICE f32 dot2(u32 a, u32 b, f32 sum) {
    static_assert(is_same<T, f16>, "dot2 takes f16");
    return __builtin_amdgcn_fdot2(isa::Operand<u32>{a}, isa::Operand<u32>{b}, sum, false);
}

/// No builtin gives this form, and compilers have rejected its assembly before, so the planner probes it.
template <int source>
TW_DEVICE f32 dot2_dpp8(u32 a, u32 b, f32 sum) {
#ifdef __AMDGCN__
    asm("v_dot2c_f32_f16_dpp %0, %1, %2 dpp8:[%3,%3,%3,%3,%3,%3,%3,%3]"
        : "+v"(sum)
        : "v"(a), "v"(b), "n"(source));
    return sum;
#else
    // Three bits for each of the eight lanes name its source.
    constexpr u32 selector = source * 011111111;
    return dot2<f16>(__builtin_amdgcn_mov_dpp8(a, selector), b, sum);
#endif
}

} // namespace tilework::kernel
