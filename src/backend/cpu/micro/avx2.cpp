// The vector code for AVX2 with FMA and F16C.
#include "backend/cpu/micro/avx2.hpp"

#include "backend/cpu/micro/table.hpp"

namespace tilework::detail::cpu::avx2 {
namespace {

struct Isa : Avx2Vectors {
    static constexpr const char* instruction = "256-bit fma";
    static constexpr double step_cycles = 0.5;

    static TW_INLINE __m256 multiply_add(__m256 x, __m256 y, __m256 z) { return _mm256_fmadd_ps(x, y, z); }
    static TW_INLINE __m256d multiply_add(__m256d x, __m256d y, __m256d z) {
        return _mm256_fmadd_pd(x, y, z);
    }
};

struct Pairs : Avx2Vectors {
    using A = i16;
    static constexpr const char* instruction = "256-bit vpmaddwd";
    static constexpr double step_cycles = 0.67;

    static TW_INLINE Words multiply_add(Words a, Words b, Words sums) {
        return in_register(sums + Words(_mm256_madd_epi16(__m256i(a), __m256i(b))));
    }
};

} // namespace

constinit const RoutineTable routines = CompleteSet<Isa, Pairs>::table;

} // namespace tilework::detail::cpu::avx2
