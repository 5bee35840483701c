// The emulator's models of instructions. Each runs in the thread that executes it; isa/ says what they mean.
#pragma once

#include "backend/emu/cluster.hpp"
#include "tilework/kernel/isa/emulated/machine.hpp"

namespace tilework::detail::emu {

using kernel::u32;
using kernel::u64;

inline constexpr int nvidia_lanes = 32;

/// The table through which kernels call the functions below.
const kernel::isa::Machine& machine();

// threads.cpp

kernel::isa::Position position(Thread& thread);
void converge(Thread& thread);
void synchronize_warp(Thread& thread);
void synchronize_block(Thread& thread);
u32 exchange_word(Thread& thread, u32 value, int mask);
bool any_lane(Thread& thread, bool condition);
void await_previous_kernel(Thread& thread);
void load_global(Thread& thread, void* to, const void* from, int bytes);
void store_global(Thread& thread, void* to, const void* from, int bytes);
void load_shared(Thread& thread, void* to, u32 from, int bytes);
void store_shared(Thread& thread, u32 to, const void* from, int bytes);

/// Fails unless the thread may make this access to global memory.
void check_global(const Thread& thread, Use use, const void* address, std::int64_t bytes, int alignment);
/// One lane's part of an access to shared memory, which is made in the name of `agent`.
std::byte* access_shared(Thread& thread, Use use, Agent agent, u32 address, int bytes,
                         Access::Manner manner = Access::Manner::immediate);

// nvidia.cpp

void load_matrices(Thread& thread, u32* pairs, u32 row, bool transposed);
void store_matrices(Thread& thread, u32 row, const u32* pairs);
void async_copy(Thread& thread, u32 to, const void* from, int valid_bytes);
void commit_async_copies(Thread& thread);
void wait_for_async_copies(Thread& thread, int pending);

void finish_load(SharedMemory& shared, Agent agent, const ChunkCopy& copy);

// mma_sync.cpp

void mma_sync(Thread& thread, void* d, const void* a, const void* b, const kernel::isa::MmaForm* form);

// barriers.cpp

void synchronize_cluster(Thread& thread);
void initialize_barrier(Thread& thread, u32 address, int arrivals);
void publish_barriers(Thread& thread);
void arrive(Thread& thread, u32 address, int rank, int expected_bytes);
void wait(Thread& thread, u32 address, u32 parity);

/// Fails unless the cluster has this block and it is still running.
Block& block_of_rank(const Thread& thread, int rank);
/// Fails unless the thread can tell that there is a barrier at the address.
Barrier& barrier_at(const Thread& thread, Block& block, u32 address);
void complete_bytes(Barrier& barrier, std::int64_t bytes);
/// Fails if a load or another block's arrival could reach the block after it has exited.
void check_no_visitors_are_due(const Block& block);

// tma.cpp

void fence_for_async_proxy(Thread& thread);
void tma_load(Thread& thread, u32 to, const kernel::TensorMap* map, const int* corner, int rank, u32 barrier,
              u32 blocks);
void tma_store(Thread& thread, const kernel::TensorMap* map, int inner, int outer, int layer, u32 from);
void wait_for_tma_stores(Thread& thread, int pending);

/// Throws an Error for what CUDA's driver would refuse.
kernel::TensorMap encode_tensor_map(const gpu::TensorDescription& tensor);
void require_of_map(bool holds, const char* what, std::int64_t value, const char* rule);
void check_rows_of_map(const void* data, std::span<const std::uint64_t> strides, u32 box_row_bytes);

/// The part of a box that lies along the tensor's contiguous axis.
struct BoxRows {
    /// In elements.
    std::int64_t first;
    int element_bytes;
    u32 bytes;
    /// Of a whole row of the tensor.
    std::int64_t tensor_bytes;

    void check_start(u32 shared) const;
    /// Adds the chunks of the tensor's row at `global`, which is null if that row is outside.
    void add(const Thread& thread, Use use, std::byte* global, u32 shared,
             std::vector<ChunkCopy>& chunks) const;
};

void start_box_load(Thread& thread, const std::vector<ChunkCopy>& chunks, u32 barrier, u32 blocks,
                    bool rounds_to_tf32);

// im2col.cpp

void tma_load_windows(Thread& thread, u32 to, const kernel::TensorMap* map, const kernel::isa::WindowBox* box,
                      u32 barrier, u32 blocks);
kernel::TensorMap encode_tensor_map(const gpu::WindowDescription& images);
/// Loads land only when no thread can run. False if no thread is waiting for any.
bool land_an_awaited_load(Cluster& cluster);

// wgmma.cpp

void wgmma_fence(Thread& thread);
void wgmma(Thread& thread, void* d, const u32* a_registers, u64 a, u64 b, bool add,
           kernel::isa::WgmmaForm form);
void wgmma_commit(Thread& thread);
void wgmma_wait(Thread& thread, int pending);

// amd.cpp

void amd_matrix(Thread& thread, const char* builtin, const kernel::isa::AmdOperands* operands);
float fdot2(Thread& thread, u32 a, u32 b, float sum);
u32 dot4(Thread& thread, u32 a, u32 b, u32 sum, bool is_signed);
u32 mov_dpp8(Thread& thread, u32 value, u32 selector);

} // namespace tilework::detail::emu
