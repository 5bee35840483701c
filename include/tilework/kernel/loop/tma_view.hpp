// A matrix operand as the Hopper mainloop sees it: loaded by TMA, and read by wgmma from shared memory.
#pragma once

#include "tilework/kernel/isa/hopper.hpp"
#include "tilework/kernel/isa/wgmma.hpp"
#include "tilework/kernel/loop/hopper_shape.hpp"
#include "tilework/kernel/schedule/work.hpp"

namespace tilework::kernel {

/// This block's part among the blocks of its cluster that need the same tile.
struct Share {
    int index;
    /// A bit for each of those blocks, or 0 if this is the only one.
    u16 blocks;
};

/// `extent` rows of A or columns of B, `block_depth` of K at a time. With K contiguous, a stage is `extent`
/// swizzled rows, or several such boxes if it is deeper. Otherwise it is panels of 64 along M or N, each with
/// a swizzled row for every k.
template <class T, int extent, Major major, int block_depth = swizzle_bytes / static_cast<int>(sizeof(T))>
class TmaView {
public:
    using Operand = TmaOperand;
    using Element = T;
    static constexpr bool transposed = major == Major::mn;
    static constexpr int depth = block_depth;
    static constexpr int depth_bytes = depth * bits_of<T> / 8;
    static constexpr int row_bytes = lesser(depth_bytes, swizzle_bytes);
    static constexpr int stage_bytes = operand_stage_bytes(extent, major, depth_bytes);
    /// The output's rows or columns that a tile is for.
    static constexpr int reach = extent;

    static_assert(!transposed || (sizeof(T) == 2 && depth_bytes == swizzle_bytes),
                  "only 16-bit operands can have M or N contiguous");

    static TW_DEVICE void prefetch_maps(const TmaOperand& operand) {
        prefetch(operand.map);
        if constexpr (!transposed) {
            prefetch(operand.edge_map);
        }
    }

    /// Of the tile that starts at `origin` along M or N.
    ///
    /// TMA clips only at a tensor's edges. So for groups along K the map's layers are single rows, and the
    /// group's first row is the layer: what lies before it is outside. The blocks are moved to end with the
    /// group.
    TW_DEVICE TmaView(const TmaOperand& operand, int origin, const Work& work, Share share)
        : origin_(origin), loaded_(rows_to_load(operand, origin)), first_row_(share.index * operand.box_rows),
          layer_((work.batch & operand.batch_mask) + work.k_origin),
          first_k_(work.k_extent == unbounded ? 0 : work.k_extent - work.k_end * depth),
          blocks_(share.blocks), once_(operand.is_read_once),
          map_(transposed || first_row_ + operand.box_rows <= loaded_ ? operand.map : operand.edge_map) {}

    /// What arrives in a stage, from all the blocks that share the tile.
    [[nodiscard]] TW_DEVICE int bytes() const { return operand_stage_bytes(loaded_, major, depth_bytes); }

    TW_DEVICE void load(SharedAddress stage, SharedAddress barrier, int k_block) const {
        const SharedAddress to = stage + static_cast<u32>(first_row_ * row_bytes);
        if constexpr (transposed) {
            TW_UNROLL
            for (int first = 0; first < extent; first += panel_width) {
                if (first < loaded_) {
                    load_box(to + offset(first, 0), origin_ + first, first_k_ + k_block * depth + first_row_,
                             barrier);
                }
            }
        } else if (first_row_ < loaded_) {
            // The map of 4-bit numbers counts bytes.
            constexpr int element = sizeof(T);
            TW_UNROLL
            for (int byte = 0; byte < depth_bytes; byte += row_bytes) {
                load_box(to + static_cast<u32>(byte * extent),
                         k_block * (depth_bytes / element) + byte / element, origin_ + first_row_, barrier);
            }
        }
    }

    static TW_DEVICE u64 descriptor(SharedAddress stage) {
        return wgmma_descriptor(stage, offset(panel_width, 0));
    }

    /// From a stage's start to its element (`mn`, `k`), where `mn` is a multiple of 64 and `k` starts a
    /// wgmma.
    static TW_DEVICE constexpr u32 offset(int mn, int k) {
        const int byte = k * bits_of<T> / 8;
        return static_cast<u32>(
            mn * row_bytes +
            (transposed ? k * row_bytes : byte / row_bytes * row_bytes * extent + byte % row_bytes));
    }

private:
    /// Those inside the operand. A last box is loaded whole if it is not the one that the edge map is for.
    static TW_DEVICE int rows_to_load(const TmaOperand& operand, int origin) {
        const int inside = greater(lesser(operand.extent - origin, extent), 0);
        const int in_last_box = inside < operand.box_rows ? inside : inside - operand.box_rows;
        return transposed || in_last_box == 0 || in_last_box == operand.edge_rows
                   ? inside
                   : inside + operand.box_rows - in_last_box;
    }

    TW_DEVICE void load_box(SharedAddress to, int inner, int outer, SharedAddress barrier) const {
        if (blocks_ == 0) {
            tma_load(to, map_, inner, outer, layer_, barrier, once_);
        } else {
            tma_multicast(to, map_, inner, outer, layer_, barrier, blocks_, once_);
        }
    }

    int origin_;
    int loaded_;
    int first_row_;
    int layer_;
    int first_k_;
    u16 blocks_;
    bool once_;
    const TensorMap& map_;
};

/// The operand of a gated product that has two halves. Each half of a tile comes from that half of it.
template <class T, int extent, Major major, int block_depth = swizzle_bytes / static_cast<int>(sizeof(T))>
class GatedTmaView {
    using Whole = TmaView<T, extent, major, block_depth>;
    using Part = TmaView<T, extent / 2, major, block_depth>;
    static_assert(Whole::depth_bytes == Whole::row_bytes, "a stage must be one box deep");
    static_assert(2 * Part::stage_bytes == Whole::stage_bytes, "each half must be whole panels");

public:
    using Operand = TmaOperand;
    using Element = T;
    static constexpr bool transposed = Whole::transposed;
    static constexpr int depth = Whole::depth;
    static constexpr int stage_bytes = Whole::stage_bytes;
    static constexpr int row_bytes = Whole::row_bytes;
    static constexpr int reach = extent / 2;

    static TW_DEVICE void prefetch_maps(const TmaOperand& operand) { Whole::prefetch_maps(operand); }

    TW_DEVICE GatedTmaView(const TmaOperand& operand, int origin, const Work& work, Share share)
        : first_(operand, origin, work, share), second_(operand, origin + operand.extent / 2, work, share) {}

    [[nodiscard]] TW_DEVICE int bytes() const { return first_.bytes() + second_.bytes(); }

    TW_DEVICE void load(SharedAddress stage, SharedAddress barrier, int k_block) const {
        first_.load(stage, barrier, k_block);
        second_.load(stage + Part::stage_bytes, barrier, k_block);
    }

    static TW_DEVICE u64 descriptor(SharedAddress stage) { return Whole::descriptor(stage); }
    static TW_DEVICE constexpr u32 offset(int mn, int k) { return Whole::offset(mn, k); }

private:
    Part first_;
    Part second_;
};

} // namespace tilework::kernel
