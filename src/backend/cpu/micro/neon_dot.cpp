// Bytes with Arm's dot-product extension, whose instructions multiply two signed or two unsigned ones.
#ifdef __aarch64__ // The linter also reads files that the build leaves out.
#include "backend/cpu/micro/multipliers.hpp"
#include "backend/cpu/micro/neon.hpp"

namespace tilework::detail::cpu::neon_dot {
namespace {

struct Vectors : NeonVectors {};

template <class Byte>
struct Isa : Vectors {
    using Packing = Vectors;
    using A = Byte;
    using B = Byte;
    static constexpr const char* instruction = is_same<A, u8> ? "128-bit udot" : "128-bit sdot";
    static constexpr double step_cycles = 0.5;

    static TW_INLINE uint32x4_t multiply_add(uint32x4_t a, uint32x4_t b, uint32x4_t sums) {
        if constexpr (is_same<A, u8>) {
            return vdotq_u32(sums, vreinterpretq_u8_u32(a), vreinterpretq_u8_u32(b));
        } else {
            return vreinterpretq_u32_s32(
                vdotq_s32(vreinterpretq_s32_u32(sums), vreinterpretq_s8_u32(a), vreinterpretq_s8_u32(b)));
        }
    }
};

} // namespace

constinit const RoutineTable routines = {byte_multipliers<Isa>};

} // namespace tilework::detail::cpu::neon_dot

#endif
