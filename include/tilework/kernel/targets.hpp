// The one table of GPU targets, for host and device code. Nothing else compares a target's name.
#pragma once

#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::kernel {

enum class Vendor : u8 { nvidia, amd };

/// The kinds of instruction that multiply tiles.
enum class Instruction : u8 {
    none,
    fma,
    dot2,
    /// dot2 that takes one operand from another of eight lanes.
    dot2_dpp8,
    dot4,
    /// Both halves of the wave hold the same operands.
    wmma_repeated,
    wmma,
    /// MFMA comes with 4, 8 or 16 bytes of each operand in a lane.
    mfma_half_k,
    mfma,
    mfma_double_k,
    /// MFMA of OCP FP8 and e2m1 that applies an e8m0 scale to every 32 of K.
    mfma_scaled,
    mma_sync,
    wgmma,
};

/// The two flavours of FP8 give the same bits different values.
enum class Fp8 : u8 { none, ocp, fnuz };

/// The best instruction for each input type.
struct Instructions {
    Instruction f16 = Instruction::fma;
    Instruction bf16 = Instruction::fma;
    Instruction tf32 = Instruction::none;
    Instruction f32 = Instruction::fma;
    Instruction f64 = Instruction::fma;
    /// For i8 and u8 in any pairing.
    Instruction i8 = Instruction::fma;
    /// For the target's own flavour, if it has one.
    Instruction fp8 = Instruction::none;
    Instruction mx = Instruction::none;
};

struct Family {
    const char* name;
    Vendor vendor;
    int wave_size;
    /// The most that one block can have.
    int shared_memory_bytes;
    Instructions instructions;
    /// Of a large chip, for plans that are made without one.
    int typical_processors;
    int typical_gigabytes_per_second;
};

inline constexpr int kibibyte = 1024;

/// The wave size of every NVIDIA target.
inline constexpr int warp_size = 32;

namespace families {

using enum Instruction;

// clang-format off
inline constexpr Family hopper{"hopper", Vendor::nvidia, warp_size, 227 * kibibyte,
                               {wgmma, wgmma, wgmma, fma, mma_sync, wgmma, wgmma}, 132, 3350};
inline constexpr Family nvidia{"nvidia", Vendor::nvidia, warp_size, 99 * kibibyte,
                               {mma_sync, mma_sync, mma_sync, fma, mma_sync, mma_sync, mma_sync}, 108, 1500};
inline constexpr Family cdna{"cdna", Vendor::amd, 64, 64 * kibibyte,
                             {mfma, mfma, none, mfma_half_k, mfma, mfma_half_k}, 256, 4000};
inline constexpr Family rdna2{"rdna2", Vendor::amd, 32, 64 * kibibyte, {.f16 = dot2_dpp8, .i8 = dot4}, 80, 500};
inline constexpr Family rdna3{"rdna3", Vendor::amd, 32, 64 * kibibyte,
                              {.f16 = wmma_repeated, .bf16 = wmma_repeated, .i8 = wmma_repeated}, 96, 950};
inline constexpr Family rdna4{"rdna4", Vendor::amd, 32, 64 * kibibyte,
                              {.f16 = wmma, .bf16 = wmma, .i8 = wmma, .fp8 = wmma}, 64, 650};

inline constexpr Instructions cdna1{mfma, mfma_half_k, none, mfma_half_k, fma, mfma_half_k};
inline constexpr Instructions cdna3{mfma, mfma, mfma, mfma_half_k, mfma, mfma, mfma};
inline constexpr Instructions cdna4{mfma_double_k, mfma_double_k, none, mfma_half_k, mfma, mfma_double_k, mfma,
                                    mfma_scaled};
// clang-format on

} // namespace families

/// A row states what differs from its family.
struct Target {
    const char* name;
    const Family& family;
    /// Of NVIDIA chips: 90 for 9.0.
    int compute_capability = 0;
    /// As 1204 for CUDA 12.4.
    int oldest_cuda = 0;
    int oldest_llvm = 0;
    int shared_memory_bytes = family.shared_memory_bytes;
    /// Each is 4 bytes wide.
    int shared_memory_banks = 32;
    Instructions instructions = family.instructions;
    Fp8 fp8 = Fp8::none;
    /// Its FP8 instructions keep about 14 bits of a sum, not f32's 24.
    bool narrow_fp8_sums = false;
    /// Its matrix instructions take subnormal 16-bit inputs as zero.
    bool flushes_subnormals = false;
    /// Not a chip: code for it runs on the chips of its family that the table lacks. Its row follows theirs.
    bool portable = false;

    /// Whether a kernel can start while the one before it on the stream still runs.
    [[nodiscard]] TW_INLINE constexpr bool has_dependent_launch() const { return compute_capability >= 90; }
    [[nodiscard]] TW_INLINE constexpr bool has_stmatrix() const { return compute_capability >= 90; }
    /// Whether mma.sync has shapes of 16 rows for f64, which its full rate then needs.
    [[nodiscard]] TW_INLINE constexpr bool has_tall_f64_mma() const { return compute_capability >= 90; }
    /// Whether a lane can skip a load without a branch.
    [[nodiscard]] TW_INLINE constexpr bool has_predicated_loads() const {
        return family.vendor == Vendor::nvidia;
    }
    /// Whether global memory can be copied to shared memory without passing through registers.
    [[nodiscard]] TW_INLINE constexpr bool has_async_copy() const { return compute_capability >= 80; }
};

// clang-format off
inline constexpr Target targets[] = {
    {.name = "sm_80", .family = families::nvidia, .compute_capability = 80, .oldest_cuda = 1204,
     .shared_memory_bytes = 163 * kibibyte},
    {.name = "sm_86", .family = families::nvidia, .compute_capability = 86, .oldest_cuda = 1204},
    {.name = "sm_87", .family = families::nvidia, .compute_capability = 87, .oldest_cuda = 1204,
     .shared_memory_bytes = 163 * kibibyte},
    {.name = "sm_89", .family = families::nvidia, .compute_capability = 89, .oldest_cuda = 1204, .fp8 = Fp8::ocp,
     .narrow_fp8_sums = true},
    {.name = "sm_90a", .family = families::hopper, .compute_capability = 90, .oldest_cuda = 1204, .fp8 = Fp8::ocp,
     .narrow_fp8_sums = true},
    {.name = "sm_100", .family = families::nvidia, .compute_capability = 100, .oldest_cuda = 1208,
     .shared_memory_bytes = 227 * kibibyte, .fp8 = Fp8::ocp},
    {.name = "sm_120", .family = families::nvidia, .compute_capability = 120, .oldest_cuda = 1208, .fp8 = Fp8::ocp},
    {.name = "sm_121", .family = families::nvidia, .compute_capability = 121, .oldest_cuda = 1209, .fp8 = Fp8::ocp},
    {.name = "compute_80", .family = families::nvidia, .compute_capability = 80, .oldest_cuda = 1204,
     .portable = true},
    {.name = "gfx908", .family = families::cdna, .oldest_llvm = 18, .instructions = families::cdna1},
    {.name = "gfx90a", .family = families::cdna, .oldest_llvm = 18, .flushes_subnormals = true},
    {.name = "gfx942", .family = families::cdna, .oldest_llvm = 18, .instructions = families::cdna3,
     .fp8 = Fp8::fnuz},
    {.name = "gfx950", .family = families::cdna, .oldest_llvm = 20, .shared_memory_bytes = 160 * kibibyte,
     .shared_memory_banks = 64, .instructions = families::cdna4, .fp8 = Fp8::ocp},
    {.name = "gfx1030", .family = families::rdna2, .oldest_llvm = 18},
    {.name = "gfx1031", .family = families::rdna2, .oldest_llvm = 18},
    {.name = "gfx1032", .family = families::rdna2, .oldest_llvm = 18},
    {.name = "gfx1033", .family = families::rdna2, .oldest_llvm = 18},
    {.name = "gfx1034", .family = families::rdna2, .oldest_llvm = 18},
    {.name = "gfx1035", .family = families::rdna2, .oldest_llvm = 18},
    {.name = "gfx1036", .family = families::rdna2, .oldest_llvm = 18},
    {.name = "gfx1100", .family = families::rdna3, .oldest_llvm = 18},
    {.name = "gfx1101", .family = families::rdna3, .oldest_llvm = 18},
    {.name = "gfx1102", .family = families::rdna3, .oldest_llvm = 18},
    {.name = "gfx1103", .family = families::rdna3, .oldest_llvm = 18},
    {.name = "gfx1150", .family = families::rdna3, .oldest_llvm = 18},
    {.name = "gfx1151", .family = families::rdna3, .oldest_llvm = 18},
    {.name = "gfx1152", .family = families::rdna3, .oldest_llvm = 19},
    {.name = "gfx1153", .family = families::rdna3, .oldest_llvm = 20},
    {.name = "gfx1200", .family = families::rdna4, .oldest_llvm = 19, .fp8 = Fp8::ocp},
    {.name = "gfx1201", .family = families::rdna4, .oldest_llvm = 19, .fp8 = Fp8::ocp},
    {.name = "gfx10-3-generic", .family = families::rdna2, .oldest_llvm = 19, .portable = true},
    {.name = "gfx11-generic", .family = families::rdna3, .oldest_llvm = 19, .portable = true},
    {.name = "gfx12-generic", .family = families::rdna4, .oldest_llvm = 19, .fp8 = Fp8::ocp, .portable = true},
};
// clang-format on

inline constexpr int target_count = sizeof(targets) / sizeof(Target);

} // namespace tilework::kernel
