// NVIDIA's matrix instruction for one warp, mma.sync.
#pragma once

#include "tilework/kernel/isa/primitives.hpp"

namespace tilework::kernel {

// NOLINTBEGIN(readability-non-const-parameter): the assembly writes `d`.

template <class A, class B>
TW_DEVICE void mma_sync(SumOf<A>* d, const Vector<u32, 4>& a, const Vector<u32, 2>& b) {
#define TW_MMA_SYNC(a_type, b_type, form, sum)                                                               \
    if constexpr (is_same<A, a_type> && is_same<B, b_type>) {                                                \
        asm("mma.sync.aligned.m16n8" form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
            : sum(d[0]), sum(d[1]), sum(d[2]), sum(d[3])                                                     \
            : "r"(a.values[0]), "r"(a.values[1]), "r"(a.values[2]), "r"(a.values[3]), "r"(b.values[0]),      \
              "r"(b.values[1]));                                                                             \
    } else
    // clang-format off
    TW_MMA_SYNC(f16, f16, "k16.row.col.f32.f16.f16.f32", "+f")
    TW_MMA_SYNC(bf16, bf16, "k16.row.col.f32.bf16.bf16.f32", "+f")
    TW_MMA_SYNC(tf32, tf32, "k8.row.col.f32.tf32.tf32.f32", "+f")
    TW_MMA_SYNC(e4m3, e4m3, "k32.row.col.f32.e4m3.e4m3.f32", "+f")
    TW_MMA_SYNC(e4m3, e5m2, "k32.row.col.f32.e4m3.e5m2.f32", "+f")
    TW_MMA_SYNC(e5m2, e4m3, "k32.row.col.f32.e5m2.e4m3.f32", "+f")
    TW_MMA_SYNC(e5m2, e5m2, "k32.row.col.f32.e5m2.e5m2.f32", "+f")
    TW_MMA_SYNC(i8, i8, "k32.row.col.s32.s8.s8.s32", "+r")
    TW_MMA_SYNC(i8, u8, "k32.row.col.s32.s8.u8.s32", "+r")
    TW_MMA_SYNC(u8, i8, "k32.row.col.s32.u8.s8.s32", "+r")
    TW_MMA_SYNC(u8, u8, "k32.row.col.s32.u8.u8.s32", "+r")
    {
        static_assert(sizeof(A) == 0, "mma.sync does not take this pair of types");
    }
    // clang-format on
#undef TW_MMA_SYNC
}

template <int count>
TW_DEVICE void mma_sync(f64* d, const Vector<f64, count>& a, f64 b) {
    if constexpr (count == 1) {
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(d[0]), "+d"(d[1])
            : "d"(a.values[0]), "d"(b));
    } else {
        asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64"
            " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
            : "d"(a.values[0]), "d"(a.values[1]), "d"(b));
    }
}

// NOLINTEND(readability-non-const-parameter)

} // namespace tilework::kernel
