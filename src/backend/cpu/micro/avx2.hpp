// The 256-bit vectors that the sets from AVX2 up share.
#pragma once

#include <immintrin.h>

#include "backend/cpu/micro/vector.hpp"

namespace tilework::detail::cpu {

struct Avx2Vectors {
    static constexpr int vector_bytes = 32;
    static constexpr int registers = 16;
    static constexpr int tile_rows = 6;
    static constexpr int tile_vectors = 2;
    using Words = VectorOf<u32, 8>::Type;

    static TW_INLINE __m256 widen(const f16* from) { return _mm256_cvtph_ps(load_half(from)); }
    static TW_INLINE __m256 widen(const bf16* from) {
        return _mm256_castsi256_ps(_mm256_slli_epi32(extend(&from->bits), 16));
    }

    static TW_INLINE __m256i extend(const u16* from) { return _mm256_cvtepu16_epi32(load_half(from)); }
    static TW_INLINE __m256i extend(const u8* from) { return _mm256_cvtepu8_epi32(_mm_loadu_si64(from)); }
    static TW_INLINE __m256i extend(const i8* from) { return _mm256_cvtepi8_epi32(_mm_loadu_si64(from)); }

    static TW_INLINE u32 below(__m256 x, __m256 y) {
        return _mm256_movemask_ps(_mm256_cmp_ps(x, y, _CMP_NGE_UQ));
    }
    static TW_INLINE u32 below(__m256d x, __m256d y) {
        return _mm256_movemask_pd(_mm256_cmp_pd(x, y, _CMP_NGE_UQ));
    }

    static TW_INLINE __m128i load_half(const void* from) {
        return _mm_loadu_si128(static_cast<const __m128i_u*>(from));
    }
};

} // namespace tilework::detail::cpu
