// The order for sinks that gather along rows: each worker takes runs of tiles that lie side by side.
#pragma once

#include "tilework/kernel/schedule/work.hpp"

namespace tilework::kernel {

/// Each row of tiles is cut into `segments` runs of `length`, so the last tiles may lie outside the output.
/// A run's segment is its layer. Workers that are side by side share their columns in L2.
struct RunOrder {
    Coordinate tile;
    int tiles_down;
    int segments;
    int length;
    int k_blocks;

    [[nodiscard]] TW_INLINE constexpr int size() const { return tiles_down * segments; }
};

} // namespace tilework::kernel
