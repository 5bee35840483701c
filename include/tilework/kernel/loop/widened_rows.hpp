// The Hopper mainloop's operand transform: 8-bit or 4-bit weights become 16-bit fragments in registers.
#pragma once

#include "tilework/kernel/tile/copy.hpp"

namespace tilework::kernel {

/// A warp's 16 rows of a stage of `View`, over `depth` of K. wgmma gives a lane one pair of every eight
/// elements of two rows, so four lanes read the same bytes and each picks its pairs.
template <class View, int depth>
class WidenedRows {
public:
    TW_DEVICE WidenedRows(SharedAddress stage, int first_row, int first_k) {
        constexpr int chunk = sizeof(Chunk);
        const SharedTile<u8, View::row_bytes> tile{stage + static_cast<u32>(first_row * View::row_bytes)};
        TW_UNROLL
        for (int i = 0; i < 2 * chunks; ++i) {
            rows_[i / chunks][i % chunks] = load_shared<Chunk>(
                tile.at({lane_index() / 4, 0}, {i / chunks * 8, first_k * bits / 8 + i % chunks * chunk}));
        }
    }

    /// Of the 16 elements of K from `first_k` + `k` on.
    template <class Wide>
    [[nodiscard]] TW_DEVICE FourMatrices fragment(int k) const {
        constexpr int per_word = 32 / bits;
        const int pair = lane_index() % 4;
        FourMatrices pairs;
        TW_UNROLL
        for (int i = 0; i < 4; ++i) {
            const int first = (k + i / 2 * 8) / per_word;
            const Chunk& chunk = rows_[i % 2][first / 4];
            const u32 word =
                pair < per_word / 2 ? chunk.values[first % 4] : chunk.values[first % 4 + bits / 8];
            pairs.values[i] = widen_pair<Wide, typename View::Element>(word, pair % (per_word / 2));
        }
        return pairs;
    }

private:
    using Chunk = Vector<u32, 4>;
    static constexpr int bits = bits_of<typename View::Element>;
    static constexpr int chunks = depth * bits / 8 / sizeof(Chunk);
    static_assert(!View::transposed && chunks > 0, "K must be contiguous, and the depth at least 32");

    Chunk rows_[2][chunks];
};

} // namespace tilework::kernel
