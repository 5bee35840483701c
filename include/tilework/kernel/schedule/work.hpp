// What a schedule hands to a mainloop and an epilogue.
#pragma once

#include "tilework/kernel/tile/layout.hpp"

namespace tilework::kernel {

inline constexpr int unbounded = 0x7fffffff;

/// One tile of the output, over a range of K blocks that is never empty. What a schedule leaves at its
/// default is a constant, and costs nothing.
struct Work {
    Coordinate origin;
    int k_begin = 0;
    int k_end = 0;
    /// Which matrix of the inputs, scales and operands.
    int batch = 0;
    /// Which matrix of the output. Split-K's partial sums are whole batches, one after another.
    int layer = 0;

    /// Where the tile's group ends. What lies beyond belongs to another.
    Coordinate end = {unbounded, unbounded};
    /// The group's range of K in elements, which the blocks count from. K is then the inputs' outer axis.
    int k_origin = 0;
    int k_extent = unbounded;

    /// Stream-K: other work has the rest of the tile's K, so the sums are parked instead of finished. They go
    /// to their own coordinates in a matrix that starts this many elements into the order's parking.
    bool is_part = false;
    i64 parked = 0;
};

} // namespace tilework::kernel
