// Asks the processor, or on Arm the operating system, for its features.
#include "backend/cpu/features.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace tilework::detail::cpu {

#ifdef __x86_64__
namespace {

/// For the features that Clang 16's __builtin_cpu_supports does not know. An absent leaf has none.
struct Leaf {
    Leaf(unsigned leaf, unsigned subleaf) { __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx); }

    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
};

/// Without permission, the first tile instruction is fatal. It covers all threads and is inherited by a fork.
/// Linux refuses if it is older than 5.16, or if a thread's stack for signals has no room for the tiles.
bool request_tiles() {
    constexpr int arch_req_xcomp_perm = 0x1023;
    constexpr long xfeature_xtiledata = 18;
    return syscall(SYS_arch_prctl, arch_req_xcomp_perm, xfeature_xtiledata) == 0;
}

} // namespace

Features detect_features() {
    constexpr unsigned avx_vnni_bit = 1U << 4;
    constexpr unsigned amx_bf16_tile_and_int8_bits = 1U << 22 | 1U << 24 | 1U << 25;
    __builtin_cpu_init();
    Features has;
    has.avx2 =
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && (Leaf(1, 0).ecx & bit_F16C) != 0;
    has.avx_vnni = has.avx2 && (Leaf(7, 1).eax & avx_vnni_bit) != 0;
    has.avx512 = has.avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                 __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    has.avx512_vnni = has.avx512 && __builtin_cpu_supports("avx512vnni");
    has.avx512_bf16 = has.avx512 && __builtin_cpu_supports("avx512bf16");
    has.amx = has.avx512 && (Leaf(7, 0).edx & amx_bf16_tile_and_int8_bits) == amx_bf16_tile_and_int8_bits &&
              request_tiles();
    // On an Emerald Rapids Xeon, a large product takes 1.8 times as long with it.
    has.slow_bf16 = __builtin_cpu_is("intel");
    return has;
}
#elif defined(__aarch64__)
Features detect_features() {
    return {.neon_dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0};
}
#else
Features detect_features() {
    return {};
}
#endif

} // namespace tilework::detail::cpu
