// What kernels may ask of a GPU. NVIDIA's, AMD's and the emulator's files define these; include device.hpp.
#pragma once

#include "tilework/kernel/isa/small_numbers.hpp"
#include "tilework/kernel/isa/this_target.hpp"

namespace tilework::kernel {

/// A byte's place in the block's shared memory.
using SharedAddress = u32;

/// Elements that one instruction moves.
template <class T, int count>
struct alignas(sizeof(T) * count) Vector {
    T values[count];
};

// Every target has these.

TW_DEVICE int thread_index();
TW_DEVICE int block_index();
TW_DEVICE int block_count();
TW_DEVICE int lane_index();
/// Every lane of the warp must make the call.
TW_DEVICE int warp_index();

/// Both also order the accesses to memory of the threads that take part.
TW_DEVICE void synchronize_warp();
TW_DEVICE void synchronize_block();

/// The `value` of the lane whose number is this one's XOR `mask`. Every lane of the warp must make the call.
TW_DEVICE u32 exchange_word(u32 value, int mask);

/// A kernel may start while the one before it on the stream still runs. It must call this before it touches
/// global memory. The kernel after it may then start in turn.
TW_DEVICE void await_previous_kernel();

/// A copy that stays in the branch where it is written.
TW_DEVICE float copy_here(float value);

/// Asks the compiler's scheduler to move no instruction across this. Only AMD's can be asked.
TW_DEVICE void keep_instruction_order();

/// The start of the block's one arena of shared memory, aligned for any swizzle.
TW_DEVICE SharedAddress shared_memory();

/// T has 1, 2, 4, 8 or 16 bytes, and the address is a multiple of that.
template <class T>
TW_DEVICE T load_global(const T* address);
template <class T>
TW_DEVICE void store_global(T* address, const T& value);
template <class T>
TW_DEVICE T load_shared(SharedAddress address);
template <class T>
TW_DEVICE void store_shared(SharedAddress address, const T& value);

// NVIDIA's targets alone have these. On others, using one does not compile.

/// Four 8×8 matrices of 16-bit elements. Lane l gives the address of row l % 8 of matrix l / 8, and holds
/// the pair at row l / 4, column 2 (l % 4) of each.
using FourMatrices = Vector<u32, 4>;

/// `transposed` gives each lane a pair from a column of the stored matrix instead.
template <bool transposed>
TW_DEVICE FourMatrices load_matrices(SharedAddress row);
TW_DEVICE void store_matrices(SharedAddress row, const FourMatrices& pairs);

/// Starts to copy 16 aligned bytes, of which the first `valid_bytes` are read and the others are zero.
TW_DEVICE void async_copy(SharedAddress to, const void* from, int valid_bytes);
TW_DEVICE void commit_async_copies();
/// Waits until at most `pending` of this thread's latest groups of copies are unfinished.
template <int pending>
TW_DEVICE void wait_for_async_copies();

/// d += a × b for 16 rows, 8 columns and 16 of K. `d` is four registers.
template <class T>
TW_DEVICE void mma_sync(f32* d, const Vector<u32, 4>& a, const Vector<u32, 2>& b);

// AMD's targets alone have these, each as the table says. The operands are a lane's registers.

/// d += a × b for `size` rows and columns, with the instruction that takes operands of this many words.
template <class T, int size, int words>
TW_DEVICE void mfma(f32* d, const Vector<u32, words>& a, const Vector<u32, words>& b);

/// d += a × b for 16 rows, columns and steps of K. `d` is eight registers.
template <class T, int words>
TW_DEVICE void wmma(f32* d, const Vector<u32, words>& a, const Vector<u32, words>& b);

/// `sum` plus the dot product of two pairs of f16.
template <class T>
TW_DEVICE f32 dot2(u32 a, u32 b, f32 sum);

/// The same, with the `a` of lane `source` of this lane's group of eight.
template <int source>
TW_DEVICE f32 dot2_dpp8(u32 a, u32 b, f32 sum);

} // namespace tilework::kernel
