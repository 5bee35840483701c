// What the host and the attention loops must agree on: a kernel's shape and its shared memory.
//
// A block keeps a tile of rows in shared memory, its residents, and streams the other sequence past them:
//
//     pass      residents  streams  scores.qk  scores.vo  sums.qk      sums.vo
//     forward   Q          K, V     Q Kᵀ → P                           O = P V
//     queries   Q, dO      K, V     Q Kᵀ → P   dO Vᵀ → dS dQ = dS K
//     keys      K, V       Q, dO    K Qᵀ → Pᵀ  V dOᵀ → dSᵀ dK = dSᵀ Q  dV = Pᵀ dO
//
// So every sum belongs to one block, and the gradients need no atomics.
#pragma once

#include "tilework/kernel/attention/row_atom.hpp"
#include "tilework/kernel/isa/numbers.hpp"
#include "tilework/kernel/loop/hopper_shape.hpp"

namespace tilework::kernel {

enum class AttentionPass : u8 { forward, queries, keys };

/// Q and K have one head size, and V and O another. Arrays of two are in this order.
enum Side : u8 { qk, vo };

/// What the pass over queries leaves for each of them to that over keys.
struct alignas(16) QueryStatistics {
    /// Of the scores, at which the weights add up to 1 / `share`.
    f32 base;
    /// The weighted mean of the weights' gradients.
    f32 mean;
    f32 share;
    f32 unused;
};

struct AttentionShape {
    AttentionPass pass;
    Instruction instruction;
    int lanes;
    int rows;
    /// That multiply; each has rows of its own.
    int warps;
    /// The streams' positions in one step.
    int block;
    int stages;
    /// The head sizes, padded to multiples of 32.
    int depths[2];
    /// Sums that would not fit in registers are cut into parts by columns, and each is a tile of its own.
    int parts = 1;
    /// Every tensor has contiguous rows that start and end on multiples of 16 bytes, and a mask is
    /// contiguous along the keys.
    bool vectors = true;
    /// Scores are scaled before their peak is sought, as an additive mask or a scale below 0 demands.
    bool biased = false;
    /// Of the fragment loop: the streams are pages.
    bool paged = false;
    /// Of the Hopper loop: a warpgroup weighs a block while its own wgmma sums the one before.
    bool overlaps = false;
    /// Of the Hopper loop: warpgroups start their products in turn, so one weighs while another multiplies.
    bool takes_turns = false;

    constexpr bool operator==(const AttentionShape&) const = default;

    [[nodiscard]] TW_INLINE constexpr bool is_hopper() const { return instruction == Instruction::wgmma; }
    [[nodiscard]] TW_INLINE constexpr HopperShape roles() const {
        return {rows, block, warps / warps_per_warpgroup, 1};
    }
    [[nodiscard]] TW_INLINE constexpr int threads() const {
        return (is_hopper() ? roles().warps() : warps) * lanes;
    }

    [[nodiscard]] TW_INLINE constexpr bool has_scores(Side side) const {
        return side == qk || pass != AttentionPass::forward;
    }
    [[nodiscard]] TW_INLINE constexpr bool has_sums(Side side) const {
        return pass != (side == qk ? AttentionPass::forward : AttentionPass::queries);
    }
    /// Of a tile's sums.
    [[nodiscard]] TW_INLINE constexpr int width(Side side) const { return depths[side] / parts; }

    [[nodiscard]] TW_INLINE constexpr RowAtom atom() const { return row_atom(instruction, lanes); }

    /// Of a warp's rows of scores or sums.
    [[nodiscard]] TW_INLINE constexpr Layout layout(int columns) const {
        const RowAtom one = atom();
        return {one.sums.registers.then(across(columns / one.columns(), one.columns()))
                    .then(down(rows / warps / one.rows(), one.rows())),
                one.sums.lanes};
    }

    /// The elements in a row of shared memory: whole panels for wgmma, and otherwise a power of two.
    [[nodiscard]] TW_INLINE constexpr int pitch(Side side) const {
        int power = 32;
        while (power < greater(depths[qk], depths[vo])) {
            power *= 2;
        }
        return is_hopper() ? round_up(depths[side], panel_width) : power;
    }

    // Shared memory holds these one after another.

    [[nodiscard]] TW_INLINE constexpr int resident_bytes(Side side) const {
        return has_scores(side) ? 2 * rows * pitch(side) : 0;
    }
    [[nodiscard]] TW_INLINE constexpr int stream_bytes(Side side) const { return 2 * block * pitch(side); }
    [[nodiscard]] TW_INLINE constexpr int statistics_bytes() const {
        return pass == AttentionPass::keys ? block * static_cast<int>(sizeof(QueryStatistics)) : 0;
    }
    /// Three rings, and a turn for each warpgroup.
    [[nodiscard]] TW_INLINE constexpr int barriers_bytes() const {
        return is_hopper() ? (3 * 2 * max_stages + roles().warpgroups) * barrier_bytes : 0;
    }
    [[nodiscard]] TW_INLINE constexpr int shared_bytes() const {
        return resident_bytes(qk) + resident_bytes(vo) +
               stages * (stream_bytes(qk) + stream_bytes(vo) + statistics_bytes()) + barriers_bytes();
    }
};

} // namespace tilework::kernel
