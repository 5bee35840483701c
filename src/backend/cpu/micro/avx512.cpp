// The vector code for AVX-512.
#include "backend/cpu/micro/avx512.hpp"

#include "backend/cpu/micro/table.hpp"

namespace tilework::detail::cpu::avx512 {
namespace {

struct Isa : Avx512Vectors {
    static constexpr const char* instruction = "512-bit fma";
    static constexpr double step_cycles = 0.5;

    static TW_INLINE __m512 multiply_add(__m512 x, __m512 y, __m512 z) { return _mm512_fmadd_ps(x, y, z); }
    static TW_INLINE __m512d multiply_add(__m512d x, __m512d y, __m512d z) {
        return _mm512_fmadd_pd(x, y, z);
    }
};

struct Pairs : Avx512Vectors {
    using A = i16;
    static constexpr const char* instruction = "512-bit vpmaddwd";
    static constexpr double step_cycles = 1;

    static TW_INLINE Words multiply_add(Words a, Words b, Words sums) {
        return in_register(sums + Words(_mm512_madd_epi16(__m512i(a), __m512i(b))));
    }
};

} // namespace

constinit const RoutineTable routines = CompleteSet<Isa, Pairs>::table;

} // namespace tilework::detail::cpu::avx512
