// The 512-bit vectors that the sets from AVX-512 up share.
#pragma once

#include <immintrin.h>

#include "backend/cpu/micro/vector.hpp"

namespace tilework::detail::cpu {

struct Avx512Vectors {
    static constexpr int vector_bytes = 64;
    static constexpr int registers = 32;
    static constexpr int tile_rows = 6;
    static constexpr int tile_vectors = 4;
    using Words = VectorOf<u32, 16>::Type;

    // GCC 12 warns of uninitialised values inside the forms without a mask. The code is the same.
    static constexpr __mmask16 all_lanes = 0xffff;

    static TW_INLINE __m512 widen(const f16* from) {
        return _mm512_maskz_cvtph_ps(all_lanes, load_half(from));
    }
    static TW_INLINE __m512 widen(const bf16* from) {
        return _mm512_castsi512_ps(_mm512_maskz_slli_epi32(all_lanes, extend(&from->bits), 16));
    }

    static TW_INLINE __m512i extend(const u16* from) {
        return _mm512_maskz_cvtepu16_epi32(all_lanes, load_half(from));
    }
    static TW_INLINE __m512i extend(const u8* from) {
        return _mm512_maskz_cvtepu8_epi32(all_lanes, load_quarter(from));
    }
    static TW_INLINE __m512i extend(const i8* from) {
        return _mm512_maskz_cvtepi8_epi32(all_lanes, load_quarter(from));
    }

    static TW_INLINE u32 below(__m512 x, __m512 y) { return _mm512_cmp_ps_mask(x, y, _CMP_NGE_UQ); }
    static TW_INLINE u32 below(__m512d x, __m512d y) { return _mm512_cmp_pd_mask(x, y, _CMP_NGE_UQ); }

    static TW_INLINE __m256i load_half(const void* from) {
        return _mm256_loadu_si256(static_cast<const __m256i_u*>(from));
    }
    static TW_INLINE __m128i load_quarter(const void* from) {
        return _mm_loadu_si128(static_cast<const __m128i_u*>(from));
    }
};

} // namespace tilework::detail::cpu
