// ldmatrix, stmatrix and cp.async, as the PTX manual defines them.
#include <array>
#include <cstring>

#include "backend/emu/instructions/instructions.hpp"

namespace tilework::detail::emu {
namespace {

constexpr int matrices = 4;
constexpr int matrix_rows = 8;

/// The manual's `groupID` and `threadID_in_group`.
struct Quad {
    explicit Quad(int lane) : group(lane / 4), member(lane % 4) {}
    int group;
    int member;
};

template <class Word>
struct MatrixMove {
    std::byte* row;
    Word* pairs;
};

} // namespace

void load_matrices(Thread& thread, u32* pairs, u32 row, bool transposed) {
    const char* name = transposed ? "ldmatrix.trans" : "ldmatrix";
    thread.chip().require(thread.chip().is_nvidia, name);
    const Warp& warp = *thread.warp;
    const MatrixMove<u32> own{access_shared(thread, Use::read, warp.agent, row, chunk_bytes), pairs};
    if (!thread.cluster->gather(thread, name, &own)) {
        return;
    }
    for (int matrix = 0; matrix < matrices; ++matrix) {
        std::array<std::array<std::uint16_t, matrix_rows>, matrix_rows> stored;
        for (int i = 0; i < matrix_rows; ++i) {
            std::memcpy(&stored[i], warp.operands<MatrixMove<u32>>(matrix * matrix_rows + i).row,
                        chunk_bytes);
        }
        for (int lane = 0; lane < nvidia_lanes; ++lane) {
            const Quad quad(lane);
            const auto element = [&](int i) -> u32 {
                return transposed ? stored[i][quad.group] : stored[quad.group][i];
            };
            warp.operands<MatrixMove<u32>>(lane).pairs[matrix] =
                element(2 * quad.member) | element(2 * quad.member + 1) << 16;
        }
    }
}

void store_matrices(Thread& thread, u32 row, const u32* pairs) {
    using Move = MatrixMove<const u32>;
    thread.chip().require(thread.chip().has_clusters, "stmatrix");
    const Move own{access_shared(thread, Use::write, thread.viewpoint.thread, row, chunk_bytes), pairs};
    if (!thread.cluster->gather(thread, "stmatrix", &own)) {
        return;
    }
    const Warp& warp = *thread.warp;
    for (int matrix = 0; matrix < matrices; ++matrix) {
        for (int lane = 0; lane < nvidia_lanes; ++lane) {
            const Quad quad(lane);
            std::memcpy(warp.operands<Move>(matrix * matrix_rows + quad.group).row +
                            quad.member * sizeof(u32),
                        &warp.operands<Move>(lane).pairs[matrix], sizeof(u32));
        }
    }
}

void async_copy(Thread& thread, u32 to, const void* from, int valid_bytes) {
    thread.chip().require(thread.chip().is_nvidia, "cp.async");
    if (valid_bytes < 0 || valid_bytes > chunk_bytes) {
        fail("cp.async is to read ", valid_bytes, " bytes; it reads from 0 to ", chunk_bytes);
    }
    check_global(thread, Use::read, from, valid_bytes, chunk_bytes);
    access_shared(thread, Use::write, thread.viewpoint.thread, to, chunk_bytes, Access::Manner::asynchronous);
    thread.async_copies.add({to, valid_bytes, static_cast<std::byte*>(const_cast<void*>(from))});
}

void commit_async_copies(Thread& thread) {
    thread.chip().require(thread.chip().is_nvidia, "cp.async.commit_group");
    thread.async_copies.commit();
}

void finish_load(SharedMemory& shared, Agent agent, const ChunkCopy& copy) {
    std::byte* to = shared.finish(Use::write, agent, copy.shared);
    std::fill_n(to, chunk_bytes, std::byte{0});
    std::copy_n(copy.global, copy.global_bytes, to);
}

void wait_for_async_copies(Thread& thread, int pending) {
    thread.chip().require(thread.chip().is_nvidia, "cp.async.wait_group");
    thread.async_copies.wait(pending, [&](const ChunkCopy& copy) {
        finish_load(thread.block->shared, thread.viewpoint.thread, copy);
    });
}

} // namespace tilework::detail::emu
