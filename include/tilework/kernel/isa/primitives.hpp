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

/// Whether the condition holds in any lane. Every lane of the warp must make the call.
TW_DEVICE bool any_lane(bool condition);

/// A kernel may start while the one before it on the stream still runs. It must call this before it touches
/// global memory. The kernel after it may then start in turn.
TW_DEVICE void await_previous_kernel();

/// A copy that stays in the branch where it is written.
TW_DEVICE float copy_here(float value);

/// Asks the compiler's scheduler to move no instruction across this. On NVIDIA it holds back only
/// accesses to memory.
TW_DEVICE void keep_instruction_order();

/// A hint, which AMD ignores. The address need not be valid.
TW_DEVICE void prefetch_global(const void* address);

/// The start of the block's one arena of shared memory, aligned for any swizzle.
TW_DEVICE SharedAddress shared_memory();

/// T has 1, 2, 4, 8 or 16 bytes, and the address is a multiple of that.
template <class T>
TW_DEVICE T load_global(const T* address);
template <class T>
TW_DEVICE void store_global(T* address, const T& value);
/// Without a branch where the target can, so that a run of such stores need not wait for their values in
/// turn.
template <class T>
TW_DEVICE void store_global_if(bool condition, T* address, const T& value);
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

/// d += a × b for 16 rows, 8 columns and 32 bytes of K. `d` is four registers. A and B are one of f16, bf16
/// and tf32, two of e4m3 and e5m2, or two of i8 and u8. Sums of integers wrap, here and below.
template <class A, class B>
TW_DEVICE void mma_sync(SumOf<A>* d, const Vector<u32, 4>& a, const Vector<u32, 2>& b);

/// d += a × b for 8 × `count` rows, 8 columns and 4 of K. `count` is 1 or 2.
template <int count>
TW_DEVICE void mma_sync(f64* d, const Vector<f64, count>& a, f64 b);

// AMD's targets alone have these, each as the table says. The operands are a lane's registers.

/// d += a × b for `size` rows and columns, with the instruction that takes operands of this many words.
/// Integers must be signed.
template <class A, class B, int size, int words>
TW_DEVICE void mfma(SumOf<A>* d, const Vector<u32, words>& a, const Vector<u32, words>& b);

/// The same for 32 elements of e4m3, e5m2 or e2m1 in each lane. Lane i + `size` × j gives the scale of block
/// j of row or column i.
template <class A, class B, int size, int a_words, int b_words>
TW_DEVICE void scaled_mfma(f32* d, const Vector<u32, a_words>& a, const Vector<u32, b_words>& b, e8m0 a_scale,
                           e8m0 b_scale);

/// d += a × b for 16 rows, columns and steps of K. `d` is eight registers.
template <class A, class B, int words>
TW_DEVICE void wmma(SumOf<A>* d, const Vector<u32, words>& a, const Vector<u32, words>& b);

/// `sum` plus the dot product of two words of i8, or two of u8.
template <class T>
TW_DEVICE i32 dot4(u32 a, u32 b, i32 sum);

/// `sum` plus the dot product of two pairs of f16.
template <class T>
TW_DEVICE f32 dot2(u32 a, u32 b, f32 sum);

/// The same, with the `a` of lane `source` of this lane's group of eight.
template <int source>
TW_DEVICE f32 dot2_dpp8(u32 a, u32 b, f32 sum);

} // namespace tilework::kernel
