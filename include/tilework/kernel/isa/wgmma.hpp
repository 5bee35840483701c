// Hopper's warpgroup matrix instruction.
#pragma once

#include "tilework/kernel/isa/device.hpp"
#include "tilework/kernel/isa/numbers.hpp"
#include "tilework/kernel/isa/tensor_map.hpp"

namespace tilework::kernel {

/// Says where an operand lies in shared memory, in swizzled rows of 32, 64 or 128 bytes. `panel_bytes` is the
/// distance between its panels of one such row's width, and counts only if M or N is contiguous.
TW_DEVICE u64 wgmma_descriptor(SharedAddress address, u32 panel_bytes, u32 row_bytes = swizzle_bytes) {
    constexpr u32 address_mask = 0x3ffff;
    const u32 swizzle_mode = row_bytes == swizzle_bytes ? 1 : row_bytes == swizzle_bytes / 2 ? 2 : 3;
    // Each field counts units of 16 bytes.
    const u32 low = ((address & address_mask) >> 4) | (panel_bytes >> 4 << 16);
    const u32 high = (swizzle_rows * row_bytes >> 4) | swizzle_mode << 30;
    return static_cast<u64>(high) << 32 | low;
}

/// The descriptor of what lies `bytes` further on.
TW_DEVICE u64 advance_descriptor(u64 descriptor, u32 bytes) {
    // The address field cannot overflow, so a 32-bit addition does.
    return (descriptor >> 32 << 32) | (static_cast<u32>(descriptor) + (bytes >> 4));
}

template <class T>
concept Half = is_same<T, f16> || is_same<T, bf16>;

/// The pairs of types that wgmma multiplies.
template <class A, class B>
concept WgmmaInputs = (is_same<A, B> && (Half<A> || is_same<A, tf32>)) ||
                      ((is_same<A, e4m3> || is_same<A, e5m2>) && (is_same<B, e4m3> || is_same<B, e5m2>)) ||
                      ((is_same<A, i8> || is_same<A, u8>) && (is_same<B, i8> || is_same<B, u8>));

template <class A, class B, int columns, bool transposes>
TW_DEVICE constexpr void check_wgmma() {
    static_assert(WgmmaInputs<A, B>, "wgmma takes f16, bf16, tf32, OCP FP8 or 8-bit integers");
    static_assert(Half<A> || !transposes, "wgmma transposes only 16-bit operands");
    static_assert(columns % 16 == 0 && columns >= 16 && columns <= 256,
                  "make the width a multiple of 16, up to 256");
}

} // namespace tilework::kernel

#ifdef TW_EMULATED_TARGET
#include "tilework/kernel/isa/emulated/wgmma.hpp"
#else

namespace tilework::kernel {

/// Must come between other uses of the accumulator's registers and wgmma.
TW_DEVICE void wgmma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

TW_DEVICE void wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits until at most `pending` of the latest committed groups are unfinished.
template <int pending>
TW_DEVICE void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

/// The compiler takes wgmma's results to be ready at once. This keeps their uses below the wait.
template <class T, int count>
TW_DEVICE void hold_until_here(T (&registers)[count]) {
    TW_UNROLL
    for (int i = 0; i < count; ++i) {
        if constexpr (is_same<T, f32>) { // NOLINT(bugprone-branch-clone): the constraints differ.
            asm volatile("" : "+f"(registers[i])::"memory");
        } else {
            asm volatile("" : "+r"(registers[i])::"memory");
        }
    }
}

/// For an accumulator that its first wgmma will overwrite. Before CUDA 12.9, ptxas serialises every wgmma
/// unless the registers have a value all the same.
template <class T, int count>
TW_DEVICE void reserve_for_wgmma([[maybe_unused]] T (&registers)[count]) {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1209
    TW_UNROLL
    for (int i = 0; i < count; ++i) {
        registers[i] = 0;
    }
    hold_until_here(registers);
#endif
}

// An asm statement names its operands by number, so each width's list is the one before and eight more.
// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TW_REGISTERS_16(F, S) F(0, 1, 2, 3, 4, 5, 6, 7)
#define TW_REGISTERS_32(F, S) TW_REGISTERS_16(F, S) S() F(8, 9, 10, 11, 12, 13, 14, 15)
#define TW_REGISTERS_48(F, S) TW_REGISTERS_32(F, S) S() F(16, 17, 18, 19, 20, 21, 22, 23)
#define TW_REGISTERS_64(F, S) TW_REGISTERS_48(F, S) S() F(24, 25, 26, 27, 28, 29, 30, 31)
#define TW_REGISTERS_80(F, S) TW_REGISTERS_64(F, S) S() F(32, 33, 34, 35, 36, 37, 38, 39)
#define TW_REGISTERS_96(F, S) TW_REGISTERS_80(F, S) S() F(40, 41, 42, 43, 44, 45, 46, 47)
#define TW_REGISTERS_112(F, S) TW_REGISTERS_96(F, S) S() F(48, 49, 50, 51, 52, 53, 54, 55)
#define TW_REGISTERS_128(F, S) TW_REGISTERS_112(F, S) S() F(56, 57, 58, 59, 60, 61, 62, 63)
#define TW_REGISTERS_144(F, S) TW_REGISTERS_128(F, S) S() F(64, 65, 66, 67, 68, 69, 70, 71)
#define TW_REGISTERS_160(F, S) TW_REGISTERS_144(F, S) S() F(72, 73, 74, 75, 76, 77, 78, 79)
#define TW_REGISTERS_176(F, S) TW_REGISTERS_160(F, S) S() F(80, 81, 82, 83, 84, 85, 86, 87)
#define TW_REGISTERS_192(F, S) TW_REGISTERS_176(F, S) S() F(88, 89, 90, 91, 92, 93, 94, 95)
#define TW_REGISTERS_208(F, S) TW_REGISTERS_192(F, S) S() F(96, 97, 98, 99, 100, 101, 102, 103)
#define TW_REGISTERS_224(F, S) TW_REGISTERS_208(F, S) S() F(104, 105, 106, 107, 108, 109, 110, 111)
#define TW_REGISTERS_240(F, S) TW_REGISTERS_224(F, S) S() F(112, 113, 114, 115, 116, 117, 118, 119)
#define TW_REGISTERS_256(F, S) TW_REGISTERS_240(F, S) S() F(120, 121, 122, 123, 124, 125, 126, 127)

#define TW_NAMES(a, b, c, e, f, g, h, i) "%" #a ",%" #b ",%" #c ",%" #e ",%" #f ",%" #g ",%" #h ",%" #i
#define TW_EIGHT(kind, a, b, c, e, f, g, h, i) \
    kind(d[a]), kind(d[b]), kind(d[c]), kind(d[e]), kind(d[f]), kind(d[g]), kind(d[h]), kind(d[i])
#define TW_FLOATS(...) TW_EIGHT("+f", __VA_ARGS__)
#define TW_INTEGERS(...) TW_EIGHT("+r", __VA_ARGS__)
#define TW_QUOTED_COMMA() ","
#define TW_COMMA() ,

// Gives a form each width, and the numbers of the operands that follow the accumulator.
#define TW_EACH_WIDTH(form)                                 \
    form(16, 8, 9, 10, 11, 12, 13, 14)                      \
    form(32, 16, 17, 18, 19, 20, 21, 22)                    \
    form(48, 24, 25, 26, 27, 28, 29, 30)                    \
    form(64, 32, 33, 34, 35, 36, 37, 38)                    \
    form(80, 40, 41, 42, 43, 44, 45, 46)                    \
    form(96, 48, 49, 50, 51, 52, 53, 54)                    \
    form(112, 56, 57, 58, 59, 60, 61, 62)                   \
    form(128, 64, 65, 66, 67, 68, 69, 70)                   \
    form(144, 72, 73, 74, 75, 76, 77, 78)                   \
    form(160, 80, 81, 82, 83, 84, 85, 86)                   \
    form(176, 88, 89, 90, 91, 92, 93, 94)                   \
    form(192, 96, 97, 98, 99, 100, 101, 102)                \
    form(208, 104, 105, 106, 107, 108, 109, 110)            \
    form(224, 112, 113, 114, 115, 116, 117, 118)            \
    form(240, 120, 121, 122, 123, 124, 125, 126)            \
    form(256, 128, 129, 130, 131, 132, 133, 134)

// The first two inputs are always `add` and B's descriptor.
#define TW_WGMMA(condition, n, i0, sums, types, rest, ...)                                                    \
    if constexpr (columns == n && (condition)) {                                                              \
        asm volatile("{ .reg .pred add; setp.ne.b32 add, %" #i0 ", 0;"                                        \
                     "wgmma.mma_async.sync.aligned.m64n" #n types                                             \
                     " {" TW_REGISTERS_##n(TW_NAMES, TW_QUOTED_COMMA) "}, " rest "; }"                        \
                     : TW_REGISTERS_##n(sums, TW_COMMA)                                                       \
                     : "r"(static_cast<int>(add)), "l"(b), __VA_ARGS__);                                      \
    }

#define TW_OF_HALVES(type, n, i0, i1, i2, i3, i4)                                                             \
    TW_WGMMA((is_same<A, type>), n, i0, TW_FLOATS, "k16.f32." #type "." #type,                                \
             "%" #i2 ", %" #i1 ", add, 1, 1, %" #i3 ", %" #i4, "l"(a), "n"(int{transpose_a}), "n"(int{transpose_b}))
#define TW_OF_INTEGERS(x, y, types, n, i0, i1, i2)                                                            \
    TW_WGMMA((is_same<A, x> && is_same<B, y>), n, i0, TW_INTEGERS, "k32.s32." types, "%" #i2 ", %" #i1 ", add", "l"(a))

// The digits in FP8's names are operands, so one statement serves the four pairs.
#define TW_FROM_SHARED(n, i0, i1, i2, i3, i4, i5, i6)                                                         \
    TW_OF_HALVES(f16, n, i0, i1, i2, i3, i4)                                                                  \
    TW_OF_HALVES(bf16, n, i0, i1, i2, i3, i4)                                                                 \
    TW_WGMMA((is_same<A, tf32>), n, i0, TW_FLOATS, "k8.f32.tf32.tf32", "%" #i2 ", %" #i1 ", add, 1, 1", "l"(a)) \
    TW_WGMMA(is_fp8<A>, n, i0, TW_FLOATS, "k32.f32.e%" #i3 "m%" #i4 ".e%" #i5 "m%" #i6,                       \
             "%" #i2 ", %" #i1 ", add, 1, 1", "l"(a), "n"(of_a), "n"(7 - of_a), "n"(of_b), "n"(7 - of_b))     \
    TW_OF_INTEGERS(i8, i8, "s8.s8", n, i0, i1, i2)                                                            \
    TW_OF_INTEGERS(i8, u8, "s8.u8", n, i0, i1, i2)                                                            \
    TW_OF_INTEGERS(u8, i8, "u8.s8", n, i0, i1, i2)                                                            \
    TW_OF_INTEGERS(u8, u8, "u8.u8", n, i0, i1, i2)

#define TW_OF_PAIRS(type, n, i0, i1, i2, i3, i4, i5, i6)                                                      \
    TW_WGMMA((is_same<T, type>), n, i0, TW_FLOATS, "k16.f32." #type "." #type,                                \
             "{%" #i2 ", %" #i3 ", %" #i4 ", %" #i5 "}, %" #i1 ", add, 1, 1, %" #i6,                          \
             "r"(a.values[0]), "r"(a.values[1]), "r"(a.values[2]), "r"(a.values[3]), "n"(int{transpose_b}))
#define TW_FROM_REGISTERS(...) TW_OF_PAIRS(f16, __VA_ARGS__) TW_OF_PAIRS(bf16, __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

/// Starts d = a × b, or d += a × b, for 64 rows and 32 bytes of K. An operand is transposed if K is not its
/// contiguous axis. `d` is this thread's columns / 2 registers. Integer sums wrap, and tf32 is truncated.
template <class A, class B, int columns, bool transpose_a, bool transpose_b>
TW_DEVICE void wgmma(SumOf<A>* d, u64 a, u64 b, bool add) { // NOLINT(readability-non-const-parameter)
    check_wgmma<A, B, columns, transpose_a || transpose_b>();
    // The bits of FP8's exponent.
    [[maybe_unused]] constexpr int of_a = is_same<A, e4m3> ? 4 : 5;
    [[maybe_unused]] constexpr int of_b = is_same<B, e4m3> ? 4 : 5;
    TW_EACH_WIDTH(TW_FROM_SHARED)
}

/// The same with each warp's 16×16 fragment of A in registers, which must not change until it is finished.
template <class T, int columns, bool transpose_b>
TW_DEVICE void wgmma(f32* d, const FourMatrices& a, u64 b, bool add) { // NOLINT(readability-non-const-parameter)
    check_wgmma<T, T, columns, true>();
    TW_EACH_WIDTH(TW_FROM_REGISTERS)
}
// clang-format on

} // namespace tilework::kernel

#endif
