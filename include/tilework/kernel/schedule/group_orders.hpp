// The orders of grouped products. Their groups' sizes are known only on the device, so walk.hpp follows them.
#pragma once

#include "tilework/kernel/schedule/tile_order.hpp"

namespace tilework::kernel {

/// Where each of `count` groups ends along an axis of `total` elements.
struct GroupEnds {
    const i32* data;
    i64 stride;
    int count;
    int total;
};

/// Groups that share out the output's rows, or its columns. Each starts a tile of its own.
struct OutputGroupOrder {
    GroupEnds ends;
    Axis cut;
    Coordinate tile;
    /// Along the axis that is not cut.
    int other_tiles;
    /// As in TileOrder, along the axis that is cut.
    int band;
    int k_blocks;
};

/// Groups that share out K. Each has a whole matrix of `tiles`.
struct DepthGroupOrder {
    GroupEnds ends;
    TileOrder tiles;
    /// Of a block of K.
    int depth;
};

} // namespace tilework::kernel
