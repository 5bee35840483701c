// The 128-bit vectors that the sets of 64-bit Arm share.
#pragma once

#include <arm_neon.h>

#include "backend/cpu/micro/vector.hpp"

namespace tilework::detail::cpu {

struct NeonVectors {
    static constexpr int vector_bytes = 16;
    static constexpr int registers = 32;
    // The compiler holds a whole column of A in registers, so a sixth row would spill.
    static constexpr int tile_rows = 5;
    static constexpr int tile_vectors = 4;

    static TW_INLINE float32x4_t widen(const f16* from) {
        return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(&from->bits)));
    }
    static TW_INLINE float32x4_t widen(const bf16* from) {
        return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(&from->bits), 16));
    }

    static TW_INLINE uint32x4_t extend(const u16* from) { return vmovl_u16(vld1_u16(from)); }
    static TW_INLINE uint32x4_t extend(const u8* from) {
        return vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_u32(load_quarter(from)))));
    }
    static TW_INLINE int32x4_t extend(const i8* from) {
        return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u32(load_quarter(from)))));
    }

    static TW_INLINE uint32x2_t load_quarter(const void* from) {
        u32 bytes = 0;
        __builtin_memcpy(&bytes, from, sizeof(bytes));
        return vdup_n_u32(bytes);
    }
};

} // namespace tilework::detail::cpu
