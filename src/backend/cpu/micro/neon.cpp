// The vector code for NEON, which every 64-bit Arm processor has.
#ifdef __aarch64__ // The linter also reads files that the build leaves out.
#include "backend/cpu/micro/neon.hpp"

#include "backend/cpu/micro/table.hpp"

namespace tilework::detail::cpu::neon {
namespace {

struct Isa : NeonVectors {
    static constexpr const char* instruction = "128-bit fmla";
    static constexpr double step_cycles = 0.5;

    static TW_INLINE float32x4_t multiply_add(float32x4_t x, float32x4_t y, float32x4_t z) {
        return vfmaq_f32(z, x, y);
    }
    static TW_INLINE float64x2_t multiply_add(float64x2_t x, float64x2_t y, float64x2_t z) {
        return vfmaq_f64(z, x, y);
    }
};

} // namespace

constinit const RoutineTable routines = CompleteSet<Isa, PlainPairs<Isa>>::table;

} // namespace tilework::detail::cpu::neon

#endif
