// A convolution's windows as the Hopper mainloop sees them: TMA's im2col mode loads one tap of many pixels.
#pragma once

#include "tilework/kernel/loop/tma_view.hpp"

namespace tilework::kernel {

/// With K contiguous, K runs over taps and channels, as in a forward convolution. Otherwise it runs over
/// pixels, as in a weight gradient. A box has `box_bytes` of channels from each pixel, so that few channels
/// need little padding. A stage is such boxes one after another, along K or along N.
template <class T, int extent, Major major, int axes, int box_bytes>
class TmaWindowView {
public:
    using Operand = TmaWindows;
    using Element = T;
    static constexpr bool transposed = major == Major::mn;
    static constexpr int depth = swizzle_bytes / sizeof(T);
    static constexpr int stage_bytes = operand_stage_bytes(extent, major);
    static constexpr int reach = extent;

    static_assert(!transposed || (sizeof(T) == 2 && extent % panel_width == 0),
                  "along pixels, use whole panels of a 16-bit type");

    static TW_DEVICE void prefetch_maps(const TmaWindows& operand) { prefetch(operand.map); }

    /// Of the tile that starts at `origin` along M or N.
    TW_DEVICE TmaWindowView(const TmaWindows& operand, int origin, const Work& work, Share share)
        : operand_(operand), windows_(operand.windows), origin_(origin),
          first_row_(share.index * operand.box_rows), first_channel_(work.batch * operand.group_channels),
          blocks_(share.blocks) {
        if constexpr (!transposed) {
            corner_ = corner_of(origin);
        }
    }

    /// What arrives in a stage, from all the blocks that share the tile. Columns past the last are not
    /// loaded.
    [[nodiscard]] TW_DEVICE int bytes() const {
        return transposed ? lesser(greater(windows_.columns - origin_, 0), extent) * swizzle_bytes
                          : stage_bytes;
    }

    TW_DEVICE void load(SharedAddress stage, SharedAddress barrier, int k_block) const {
        const Spot<axes> corner = transposed ? corner_of(k_block * depth) : corner_;
        SharedAddress to = stage + static_cast<u32>(first_row_ * box_bytes);
        int column = transposed ? origin_ : k_block * depth;
        TW_UNROLL
        for (int box = 0; box < boxes; ++box) {
            const bool inside = (!transposed && box == 0) || column < windows_.columns;
            if (inside || !transposed) {
                Spot<axes> tap = windows_.tap_of<axes>(inside ? column : 0);
                // Past the end of K, channels before the first give zeros.
                tap.index = inside ? first_channel_ + tap.index : -box_channels;
                tma_load_windows<axes>(to, operand_.map, tap.index, corner.along, corner.index, tap.along,
                                       barrier, blocks_);
            }
            to += stage_bytes / boxes;
            column += box_channels;
        }
    }

    static TW_DEVICE u64 descriptor(SharedAddress stage) {
        return wgmma_descriptor(stage, depth * box_bytes, box_bytes);
    }

    /// As in TmaView.
    static TW_DEVICE constexpr u32 offset(int mn, int k) {
        return static_cast<u32>(transposed ? mn * swizzle_bytes + k * box_bytes
                                           : (k / box_channels * extent + mn) * box_bytes +
                                                 k % box_channels * static_cast<int>(sizeof(T)));
    }

private:
    static constexpr int box_channels = box_bytes / sizeof(T);
    static constexpr int boxes = (transposed ? extent : depth) / box_channels;

    /// Of this block's share of the pixels from `row` on. Images past the last give zeros.
    [[nodiscard]] TW_DEVICE Spot<axes> corner_of(int row) const {
        return windows_.corner_of(windows_.pixel_of<axes>(row + first_row_));
    }

    const TmaWindows& operand_;
    const Windows& windows_;
    int origin_;
    int first_row_;
    int first_channel_;
    u16 blocks_;
    Spot<axes> corner_{};
};

} // namespace tilework::kernel
