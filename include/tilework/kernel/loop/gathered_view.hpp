// A matrix operand whose rows start anywhere, which the Hopper mainloop's own threads load.
#pragma once

#include "tilework/kernel/loop/tma_view.hpp"
#include "tilework/kernel/tile/copy.hpp"

namespace tilework::kernel {

/// Fills the stage of a TmaView from a warpgroup's registers. Its warps take the stage's rows in turn, and a
/// lane has two neighbours of each. For a small product that is quicker than a launch that repacks.
template <class T, int extent, Major major>
class GatheredView {
    using Stage = TmaView<T, extent, major>;
    static_assert(sizeof(T) == 2, "a row of the stage must have two elements for each lane");

    static constexpr int panels = Stage::transposed ? divide_up(extent, panel_width) : 1;
    /// Of a warp, in each panel.
    static constexpr int rows = (Stage::transposed ? Stage::depth : extent) / warps_per_warpgroup;
    /// The rows between two tests for the matrix's end.
    static constexpr int together = 8;

public:
    /// Its rows are contiguous, and ascend by less than 4 GiB.
    using Operand = MatrixView;
    using Element = T;
    static constexpr bool transposed = Stage::transposed;
    static constexpr int depth = Stage::depth;
    static constexpr int stage_bytes = Stage::stage_bytes;
    static constexpr int reach = extent;

    static TW_DEVICE u64 descriptor(SharedAddress stage) { return Stage::descriptor(stage); }
    static TW_DEVICE constexpr u32 offset(int mn, int k) { return Stage::offset(mn, k); }

    /// Starts to load a block of K for the tile at `origin`. `warp` counts within the warpgroup.
    TW_DEVICE GatheredView(const MatrixView& operand, int origin, const Work& work, int k_block, int warp)
        : own_{warp, 2 * lane_index()} {
        const Coordinate corner = as_stored<major>({origin, k_block * depth});
        const MatrixView rest = operand.layer<T>(work.batch).template starting_at<T>(corner + own_);
        const int columns = transposed ? lesser(rest.columns, extent - own_.column) : rest.columns;
        const auto row_bytes = static_cast<u32>(rest.row_stride * sizeof(T));
        rows_left_ = rest.rows;
        TW_UNROLL
        for (int panel = 0; panel < panels; ++panel) {
            const int column = panel * panel_width;
            // One comparison then tests both edges.
            const int ends[2] = {column < columns ? rest.rows : 0, column + 1 < columns ? rest.rows : 0};
            TW_UNROLL
            for (int row = 0; row < rows; ++row) {
                if (row % together == 0 && !has_row(row)) {
                    break;
                }
                const u64 down = u64{row_bytes} * static_cast<u32>(row * warps_per_warpgroup);
                const auto* pair =
                    reinterpret_cast<const u16*>(static_cast<const u8*>(rest.data) + down) + column;
                TW_UNROLL
                for (int i = 0; i < 2; ++i) {
                    if (row * warps_per_warpgroup < ends[i]) {
                        elements_[panel][row][i] = load_global(pair + i);
                    }
                }
            }
        }
    }

    /// What lies past K becomes zeros. What lies past M or N may stay as it was.
    TW_DEVICE void land(SharedAddress stage) const {
        TW_UNROLL
        for (int panel = 0; panel < panels; ++panel) {
            const SharedTile<T, panel_width> tile{stage + offset(panel * panel_width, 0)};
            TW_UNROLL
            for (int row = 0; row < rows; ++row) {
                if (!transposed && row % together == 0 && !has_row(row)) {
                    break;
                }
                const auto [low, high] = elements_[panel][row];
                store_shared(tile.at(own_, {row * warps_per_warpgroup, 0}), low | high << 16);
            }
        }
    }

private:
    [[nodiscard]] TW_DEVICE bool has_row(int row) const { return row * warps_per_warpgroup < rows_left_; }

    Coordinate own_;
    int rows_left_;
    u32 elements_[panels][rows][2] = {};
};

} // namespace tilework::kernel
