// Tensor maps and TMA's tiled loads and stores, as the manuals of the CUDA driver and PTX define them.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "backend/emu/instructions/instructions.hpp"
#include "backend/emu/instructions/swizzle.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::emu {
namespace {

constexpr std::uint32_t most_axes = 5;

/// What the emulator keeps in a tensor map.
struct Encoding {
    static constexpr u64 genuine = 0x70616d726f736e65;

    u64 mark;
    gpu::TensorDescription tensor;
};

static_assert(sizeof(Encoding) <= sizeof(kernel::TensorMap));

gpu::TensorDescription decode(const Thread& thread, const kernel::TensorMap* map, std::uint32_t rank) {
    thread.chip().require(thread.chip().has_clusters, "cp.async.bulk.tensor");
    Encoding encoding;
    std::memcpy(static_cast<void*>(&encoding), map, sizeof(encoding));
    if (encoding.mark != Encoding::genuine) {
        fail("TMA is given a tensor map that the emulator did not encode");
    }
    if (encoding.tensor.rank != rank) {
        fail("TMA is given ", rank, " coordinates in a tensor of rank ", encoding.tensor.rank);
    }
    return encoding.tensor;
}

/// The chunks of the box whose first element is at `corner`, checked against the thread's global memory.
std::vector<ChunkCopy> chunks_of_box(const Thread& thread, Use global_use,
                                     const gpu::TensorDescription& tensor,
                                     std::array<std::int64_t, most_axes> corner, u32 shared) {
    BoxRows rows{corner[0], tensor.element_bytes, tensor.box[0] * tensor.element_bytes,
                 static_cast<std::int64_t>(tensor.extents[0] * tensor.element_bytes)};
    rows.check_start(shared);
    if (global_use == Use::write) {
        // An H100 stores the whole of the chunk in which a row ends.
        rows.tensor_bytes = kernel::round_up<std::int64_t>(rows.tensor_bytes, chunk_bytes);
    }
    std::vector<ChunkCopy> chunks;
    for (u32 row = 0; row < tensor.box[1] * tensor.box[2] * tensor.box[3] * tensor.box[4]; ++row) {
        auto* global = static_cast<std::byte*>(tensor.data);
        for (u32 axis = 1, rest = row; axis < most_axes; rest /= tensor.box[axis++]) {
            const std::int64_t index = corner[axis] + rest % tensor.box[axis];
            const bool inside =
                global != nullptr && index >= 0 && static_cast<u64>(index) < tensor.extents[axis];
            global = inside ? global + index * tensor.strides[axis - 1] : nullptr;
        }
        rows.add(thread, global_use, global, shared, chunks);
        shared += rows.bytes;
    }
    return chunks;
}

/// Ties go to even, and NaN stays NaN.
u32 nearest_tf32(u32 bits) {
    constexpr int dropped = 13;
    if (std::isnan(std::bit_cast<float>(bits))) {
        return bits | 0x00400000;
    }
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1U)) >> dropped << dropped;
}

void begin(const Thread& thread, SharedMemory& shared, Use use, Agent agent,
           std::span<const ChunkCopy> chunks) {
    for (const ChunkCopy& chunk : chunks) {
        shared.access({use, agent, thread.viewpoint, thread.site, Access::Manner::async_proxy}, chunk.shared,
                      chunk_bytes);
    }
}

} // namespace

void BoxRows::check_start(u32 shared) const {
    constexpr u32 shared_alignment = 128;
    if (shared % shared_alignment != 0) {
        fail("a TMA box at byte ", SharedMemory::offset_of(shared),
             " of shared memory is misaligned: it must start on a multiple of ", shared_alignment);
    }
    if (first * element_bytes % chunk_bytes != 0) {
        fail("a TMA box at element ", first, " of a row is misaligned: it must start on a multiple of ",
             chunk_bytes, " bytes");
    }
}

void BoxRows::add(const Thread& thread, Use use, std::byte* global, u32 shared,
                  std::vector<ChunkCopy>& chunks) const {
    for (u32 offset = 0; offset < bytes; offset += chunk_bytes) {
        const std::int64_t byte = first * element_bytes + offset;
        ChunkCopy chunk{swizzled(shared + offset, bytes), 0, nullptr};
        if (global != nullptr && byte >= 0 && byte < tensor_bytes) {
            chunk.global_bytes = static_cast<int>(std::min<std::int64_t>(tensor_bytes - byte, chunk_bytes));
            chunk.global = global + byte;
            check_global(thread, use, chunk.global, chunk.global_bytes, chunk_bytes);
        }
        chunks.push_back(chunk);
    }
}

void require_of_map(bool holds, const char* what, std::int64_t value, const char* rule) {
    if (!holds) {
        throw InvalidArgument(text("tensor map: ", what, " is ", value, "; it must be ", rule));
    }
}

void check_rows_of_map(const void* data, std::span<const std::uint64_t> strides, u32 box_row_bytes) {
    constexpr u64 stride_limit = u64{1} << 40;
    const auto address = reinterpret_cast<std::intptr_t>(data);
    require_of_map(address % chunk_bytes == 0, "the address", address, "a multiple of 16");
    for (const u64 stride : strides) {
        require_of_map(stride % chunk_bytes == 0 && stride < stride_limit, "a stride in bytes",
                       static_cast<std::int64_t>(stride), "a multiple of 16 below 2^40");
    }
    require_of_map(std::has_single_bit(box_row_bytes) && box_row_bytes >= chunk_bytes && box_row_bytes <= 128,
                   "the box's width in bytes", box_row_bytes, "16, 32, 64 or 128");
}

kernel::TensorMap encode_tensor_map(const gpu::TensorDescription& tensor) {
    constexpr std::int64_t largest_extent = std::int64_t{1} << 32;
    constexpr u32 largest_box = 256;
    require_of_map(tensor.rank >= 2 && tensor.rank <= most_axes, "the rank", tensor.rank, "from 2 to 5");
    Encoding encoding{Encoding::genuine, tensor};
    for (std::uint32_t axis = tensor.rank; axis < most_axes; ++axis) {
        encoding.tensor.extents[axis] = encoding.tensor.box[axis] = 1;
    }
    for (std::uint32_t axis = 0; axis < tensor.rank; ++axis) {
        const auto extent = static_cast<std::int64_t>(tensor.extents[axis]);
        require_of_map(extent >= 1 && extent <= largest_extent, "an extent", extent, "from 1 to 2^32");
        require_of_map(tensor.box[axis] >= 1 && tensor.box[axis] <= largest_box, "an extent of the box",
                       tensor.box[axis], "from 1 to 256");
    }
    check_rows_of_map(tensor.data, std::span(tensor.strides).first(tensor.rank - 1),
                      tensor.box[0] * tensor.element_bytes);
    kernel::TensorMap map{};
    std::memcpy(&map, &encoding, sizeof(encoding));
    return map;
}

void fence_for_async_proxy(Thread& thread) {
    thread.chip().require(thread.chip().has_clusters, "fence.proxy.async");
    thread.cluster->timeline.fence_proxies(thread.viewpoint.thread);
}

void tma_load(Thread& thread, u32 to, const kernel::TensorMap* map, const int* corner, int rank, u32 barrier,
              u32 blocks) {
    const gpu::TensorDescription tensor = decode(thread, map, rank);
    std::array<std::int64_t, most_axes> first{};
    std::copy_n(corner, rank, first.begin());
    start_box_load(thread, chunks_of_box(thread, Use::read, tensor, first, to), barrier, blocks,
                   tensor.rounds_to_tf32);
}

void start_box_load(Thread& thread, const std::vector<ChunkCopy>& chunks, u32 barrier, u32 blocks,
                    bool rounds_to_tf32) {
    for (; blocks != 0; blocks &= blocks - 1) {
        Block& block = block_of_rank(thread, std::countr_zero(blocks));
        Barrier& signalled = barrier_at(thread, block, barrier);
        begin(thread, block.shared, Use::write, signalled.agent, chunks);
        block.loads.push_back({&signalled, chunks, thread.witness(), rounds_to_tf32});
    }
}

bool land_an_awaited_load(Cluster& cluster) {
    std::vector<std::pair<Block*, std::vector<BoxLoad>::iterator>> awaited;
    for (Block& block : cluster.blocks) {
        for (auto load = block.loads.begin(); load != block.loads.end(); ++load) {
            if (!load->barrier->waiters.empty()) {
                awaited.emplace_back(&block, load);
            }
        }
    }
    if (awaited.empty()) {
        return false;
    }
    const auto [block, load] = awaited[cluster.launch.random() % awaited.size()];
    Barrier& barrier = *load->barrier;
    for (const ChunkCopy& chunk : load->chunks) {
        std::array<u32, chunk_bytes / sizeof(u32)> words{};
        ChunkCopy landing = chunk;
        if (load->rounds_to_tf32) {
            landing.global = reinterpret_cast<std::byte*>(words.data());
            std::copy_n(chunk.global, chunk.global_bytes, landing.global);
            std::ranges::transform(words, words.begin(), nearest_tf32);
        }
        finish_load(block->shared, barrier.agent, landing);
    }
    cluster.timeline.release(barrier.agent, barrier.gathered);
    complete_bytes(barrier, std::ssize(load->chunks) * chunk_bytes);
    block->loads.erase(load);
    return true;
}

void tma_store(Thread& thread, const kernel::TensorMap* map, int inner, int outer, int layer, u32 from) {
    if (inner < 0 || outer < 0 || layer < 0) {
        fail("a TMA store starts at (", inner, ", ", outer, ", ", layer,
             "); only a load may start before the tensor");
    }
    std::vector<ChunkCopy> chunks =
        chunks_of_box(thread, Use::write, decode(thread, map, 3), {inner, outer, layer}, from);
    begin(thread, thread.block->shared, Use::read, thread.viewpoint.thread, chunks);
    thread.tma_stores.add(std::move(chunks));
    thread.tma_stores.commit();
}

void wait_for_tma_stores(Thread& thread, int pending) {
    thread.chip().require(thread.chip().has_clusters, "cp.async.bulk.wait_group");
    thread.tma_stores.wait(pending, [&](const std::vector<ChunkCopy>& chunks) {
        for (const ChunkCopy& chunk : chunks) {
            std::copy_n(thread.block->shared.finish(Use::read, thread.viewpoint.thread, chunk.shared),
                        chunk.global_bytes, chunk.global);
        }
    });
}

} // namespace tilework::detail::emu
