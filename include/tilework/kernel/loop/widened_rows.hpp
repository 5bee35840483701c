// The Hopper mainloop's operand transform: 8-bit or 4-bit weights become 16-bit fragments in registers.
#pragma once

#include "tilework/kernel/tile/copy.hpp"

namespace tilework::kernel {

/// A warp's 16 rows of a stage of `View`, over `depth` of K. Of every eight elements of two rows, wgmma gives
/// a lane one pair. It loads just that if the pair has two bytes. Pairs of one byte would take more loads
/// than it takes for four lanes to load the same 16 bytes and each pick its own.
template <class View, int depth>
class WidenedRows {
public:
    TW_DEVICE WidenedRows(SharedAddress stage, int first_row, int first_k) {
        constexpr int step = picks ? vector_bytes : 8;
        const SharedTile<u8, View::row_bytes> tile{
            stage + static_cast<u32>(first_row / (gated ? 2 : 1) * View::row_bytes)};
        const Coordinate own{lane_index() / 4, picks ? 0 : lane_index() % 4 * 2};
        TW_UNROLL
        for (int i = 0; i < 2 * loads; ++i) {
            rows_[i % 2][i / 2] = load_shared<Loaded>(
                tile.at(own, {i % 2 * (gated ? View::reach : 8), first_k * bits / 8 + i / 2 * step}));
        }
    }

    /// Of the 16 elements of K from `first_k` + `k` on.
    template <class Wide>
    [[nodiscard]] TW_DEVICE FourMatrices fragment(int k) const {
        using Narrow = typename View::Element;
        FourMatrices pairs;
        TW_UNROLL
        for (int i = 0; i < 4; ++i) {
            const int eight = k / 8 + i / 2;
            if constexpr (picks) {
                pairs.values[i] =
                    widen_pair<Wide, Narrow>(rows_[i % 2][eight / 4].values[eight % 4], lane_index() % 4);
            } else {
                pairs.values[i] = widen_pair<Wide, Narrow>(rows_[i % 2][eight], 0);
            }
        }
        return pairs;
    }

private:
    static constexpr int bits = bits_of<typename View::Element>;
    /// Then a lane's two rows come from the two halves of the stage, and make a pair.
    static constexpr bool gated = View::reach * View::row_bytes < View::stage_bytes;
    static constexpr bool picks = bits == 4;
    using Loaded = Choose<picks, Vector<u32, 4>, u16>;
    static constexpr int loads = depth / (picks ? 32 : 8);
    static_assert(!View::transposed && depth >= 32, "K must be contiguous, and the depth at least 32");

    Loaded rows_[2][loads];
};

} // namespace tilework::kernel
