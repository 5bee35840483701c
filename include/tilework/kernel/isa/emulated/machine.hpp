// What a kernel that is built for the emulator and the library that runs it must agree on.
#pragma once

#include "tilework/kernel/isa/numbers.hpp"
#include "tilework/kernel/isa/tensor_map.hpp"

namespace tilework::kernel::isa {

/// Of the calling thread.
struct Position {
    int thread;
    int block;
    int blocks;
    int rank_in_cluster;
};

/// Where the emulator's arena starts. It is not 0, so that a kernel which forgets the start is caught.
inline constexpr u32 arena_start = 1024;

enum class WgmmaInput : u8 { f16, bf16, tf32, e4m3, e5m2, s8, u8 };

struct WgmmaForm {
    WgmmaInput a;
    WgmmaInput b;
    int columns;
    bool transpose_a;
    bool transpose_b;
};

/// The types are spelt as in PTX. There are always 8 columns.
struct MmaForm {
    const char* a;
    const char* b;
    int rows;
    int depth;
};

/// The coordinates of a load in TMA's im2col mode.
struct WindowBox {
    int axes;
    int channel;
    const int* corner;
    int image;
    const int* tap;
};

/// What some of AMD's matrix instructions take besides their matrices: codes for the types, and scales.
struct AmdModifiers {
    int a_code = 0;
    int b_code = 0;
    u32 a_scale = 0;
    u32 b_scale = 0;
};

/// One lane's operands of an AMD matrix instruction.
struct AmdOperands {
    const void* a;
    const void* b;
    int operand_bytes;
    void* sums;
    int sum_bytes;
    AmdModifiers modifiers;
};

/// The instructions. They are compiled once, in the library, which keeps a kernel's own compilation short.
struct Machine {
    Position (*position)();
    void (*converge)();
    void (*synchronize_warp)();
    void (*synchronize_block)();
    u32 (*exchange_word)(u32 value, int mask);
    bool (*any_lane)(bool condition);
    void (*await_previous_kernel)();
    void (*load_global)(void* to, const void* from, int bytes);
    void (*store_global)(void* to, const void* from, int bytes);
    void (*load_shared)(void* to, u32 from, int bytes);
    void (*store_shared)(u32 to, const void* from, int bytes);

    void (*load_matrices)(u32* pairs, u32 row, bool transposed);
    void (*store_matrices)(u32 row, const u32* pairs);
    void (*async_copy)(u32 to, const void* from, int valid_bytes);
    void (*commit_async_copies)();
    void (*wait_for_async_copies)(int pending);
    void (*mma_sync)(void* d, const void* a, const void* b, const MmaForm* form);

    void (*synchronize_cluster)();
    void (*initialize_barrier)(u32 barrier, int arrivals);
    void (*publish_barriers)();
    void (*arrive)(u32 barrier, int rank, int expected_bytes);
    void (*wait)(u32 barrier, u32 parity);
    void (*fence_for_async_proxy)();
    void (*tma_load)(u32 to, const TensorMap* map, const int* corner, int rank, u32 barrier, u32 blocks);
    void (*tma_load_windows)(u32 to, const TensorMap* map, const WindowBox* box, u32 barrier, u32 blocks);
    void (*tma_store)(const TensorMap* map, int inner, int outer, int layer, u32 from);
    void (*wait_for_tma_stores)(int pending);

    void (*wgmma_fence)();
    /// A is in `a_registers`, or else where `a` says.
    void (*wgmma)(void* d, const u32* a_registers, u64 a, u64 b, bool add, WgmmaForm form);
    void (*wgmma_commit)();
    void (*wgmma_wait)(int pending);

    void (*amd_matrix)(const char* builtin, const AmdOperands* operands);
    f32 (*fdot2)(u32 a, u32 b, f32 sum);
    u32 (*dot4)(u32 a, u32 b, u32 sum, bool is_signed);
    u32 (*mov_dpp8)(u32 value, u32 selector);
};

/// The one symbol that a kernel's shared object exports.
struct Export {
    /// The library fills this in.
    const Machine** machine;
    void (*run)(const void* const* arguments);
    int parameters;
    const int* parameter_bytes;
};

} // namespace tilework::kernel::isa
