// Pairs of bf16 with AVX512-BF16.
#include "backend/cpu/micro/avx512.hpp"
#include "backend/cpu/micro/multipliers.hpp"

namespace tilework::detail::cpu::avx512_bf16 {
namespace {

struct Isa : Avx512Vectors {
    using A = bf16;
    static constexpr const char* instruction = "512-bit vdpbf16ps";
    static constexpr double step_cycles = 0.5;

    static TW_INLINE __m512 multiply_add(__m512 a, __m512 b, __m512 sums) {
        return _mm512_dpbf16_ps(sums, __m512bh(a), __m512bh(b));
    }
};

constexpr Multiplier multipliers[] = {make_multiplier<Isa, f32, bf16>(WordType::bf16)};

} // namespace

constinit const RoutineTable routines = {multipliers};

} // namespace tilework::detail::cpu::avx512_bf16
