// The layouts that matrix instructions dictate.
#pragma once

#include "tilework/kernel/tile/layout.hpp"

namespace tilework::kernel {

inline constexpr int warps_per_warpgroup = 4;
inline constexpr int wgmma_rows = 64;
/// Along K.
inline constexpr int wgmma_depth_bytes = 32;

/// The accumulator of `warpgroups` warpgroups, one above another, that each make `rows` × `columns`.
TW_INLINE constexpr Layout wgmma_accumulator_layout(int rows, int columns, int warpgroups) {
    return {
        .registers = {{across(2), down(2, 8), across(columns / 8, 8), down(rows / wgmma_rows, wgmma_rows)}},
        .lanes = {{across(4, 2), down(8)}},
        .warps = {{down(warps_per_warpgroup, 16), down(warpgroups, rows)}}};
}

/// The 16×16 elements that one ldmatrix or stmatrix moves.
inline constexpr int fragment_registers = 8;

TW_INLINE constexpr Layout fragment_layout() {
    return {.registers = {{across(2), down(2, 8), across(2, 8)}}, .lanes = {{across(4, 2), down(8)}}};
}

/// Whether each run of eight registers is such a fragment.
TW_INLINE constexpr bool is_made_of_fragments(const Layout& layout) {
    return layout.registers.splits_into_runs_of(fragment_registers) &&
           layout.piece(fragment_registers) == fragment_layout();
}

/// The row of a fragment whose address a lane gives to ldmatrix or stmatrix.
TW_INLINE constexpr Coordinate fragment_row_of(int lane) {
    constexpr Digits lanes{{down(16), across(2, 8)}};
    return lanes.at(lane);
}

} // namespace tilework::kernel
