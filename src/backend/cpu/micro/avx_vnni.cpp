// Bytes with AVX-VNNI, whose instruction multiplies unsigned ones by signed ones.
#include "backend/cpu/micro/avx2.hpp"
#include "backend/cpu/micro/multipliers.hpp"

namespace tilework::detail::cpu::avx_vnni {
namespace {

struct Vectors : Avx2Vectors {};

template <class Byte>
struct Isa : Vectors {
    using Packing = Vectors;
    using A = Byte;
    using B = kernel::Choose<is_same<A, u8>, i8, u8>;
    static constexpr const char* instruction = "256-bit vpdpbusd";
    static constexpr double step_cycles = 0.5;

    static TW_INLINE Words multiply_add(Words a, Words b, Words sums) {
        constexpr bool a_is_unsigned = is_same<A, u8>;
        // Around the intrinsic, GCC 12 copies the sums from register to register.
        asm("%{vex%} vpdpbusd %2, %1, %0"
            : "+x"(sums)
            : "x"(a_is_unsigned ? a : b), "x"(a_is_unsigned ? b : a));
        return sums;
    }
};

} // namespace

constinit const RoutineTable routines = {byte_multipliers<Isa>};

} // namespace tilework::detail::cpu::avx_vnni
