// The order in which a persistent kernel's blocks take tiles, and the split of K among them.
#pragma once

#include "tilework/kernel/schedule/divisor.hpp"
#include "tilework/kernel/schedule/work.hpp"

namespace tilework::kernel {

/// Walks down the columns of a band of tiles, so that the tiles in work at one time form a near-square and
/// share their operands in L2. Every other band runs backwards, to start on what the last one left there.
class TileOrder {
public:
    /// `tiles` counts tiles of the size `tile`. There are at most `k_blocks` splits, and fewer than 2³¹
    /// pieces of work.
    TW_INLINE constexpr TileOrder(Coordinate tile, Coordinate tiles, int band_height, int k_blocks,
                                  int splits, int batches = 1)
        : tile_(tile), tiles_(tiles), splits_(splits), share_(k_blocks / splits),
          longer_splits_(k_blocks % splits), batches_(batches), per_layer_(tiles.row * tiles.column),
          per_band_(band_height * tiles.column), height_(band_height),
          last_height_((tiles.row - 1) % band_height + 1) {}

    [[nodiscard]] TW_INLINE constexpr int splits() const { return splits_; }
    [[nodiscard]] TW_INLINE constexpr int size() const {
        return per_layer_.value() * batches_.value() * splits_;
    }
    [[nodiscard]] TW_INLINE constexpr Coordinate tile() const { return tile_; }

    [[nodiscard]] TW_INLINE constexpr Work at(int index) const {
        const auto [layer, in_layer] = per_layer_.divide(index);
        const auto [split, batch] = batches_.divide(layer);
        const auto [band, in_band] = per_band_.divide(in_layer);
        const int top = band * height_.value();
        const auto [step, row] =
            top + height_.value() < tiles_.row ? height_.divide(in_band) : last_height_.divide(in_band);
        const int column = (band & 1) == 0 ? step : tiles_.column - 1 - step;
        const int k_begin = split * share_ + lesser(split, longer_splits_);
        return {.origin = {(top + row) * tile_.row, column * tile_.column},
                .k_begin = k_begin,
                .k_end = k_begin + share_ + (split < longer_splits_ ? 1 : 0),
                .batch = batch,
                .layer = layer};
    }

private:
    Coordinate tile_;
    Coordinate tiles_;
    int splits_;
    /// K blocks of each split. The first `longer_splits_` have one more.
    int share_;
    int longer_splits_;
    Divisor batches_;
    Divisor per_layer_;
    Divisor per_band_;
    Divisor height_;
    Divisor last_height_;
};

} // namespace tilework::kernel
