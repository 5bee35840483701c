// Follows each kind of order: `walk` calls `body` with the work of one of `workers` blocks or clusters.
//
// Each waits for the previous kernel as late as it can, and calls `body` from one place, since that is
// inlined.
#pragma once

#include "tilework/kernel/isa/device.hpp"
#include "tilework/kernel/schedule/group_orders.hpp"
#include "tilework/kernel/schedule/run_order.hpp"
#include "tilework/kernel/schedule/stream_order.hpp"

namespace tilework::kernel {

/// There are no more workers than pieces of work.
template <class Body>
TW_DEVICE void walk(const TileOrder& order, int worker, int workers, Body body) {
    Work work = order.at(worker);
    await_previous_kernel();
    for (int index = worker + workers;; index += workers) {
        body(work);
        if (index >= order.size()) {
            return;
        }
        work = order.at(index);
    }
}

template <class Body>
TW_DEVICE void walk(const StreamOrder& order, int worker, int workers, Body body) {
    int block = order.start_of(worker);
    await_previous_kernel();
    for (int index = worker; index < order.whole_tiles() || block < order.start_of(worker + 1);
         index += workers) {
        const Work work = index < order.whole_tiles() ? order.tiles().at(index) : order.part(worker, block);
        block += work.is_part ? work.k_end - work.k_begin : 0;
        body(work);
    }
}

template <class Body>
TW_DEVICE void walk(const RunOrder& order, int worker, int workers, Body body) {
    await_previous_kernel();
    for (int run = worker; run < order.size(); run += workers) {
        const int segment = run / order.tiles_down;
        const int row = (run - segment * order.tiles_down) * order.tile.row;
        TW_NO_UNROLL
        for (int tile = segment * order.length; tile < (segment + 1) * order.length; ++tile) {
            body(Work{.origin = {row, tile * order.tile.column}, .k_end = order.k_blocks, .layer = segment});
        }
    }
}

/// Whatever the offsets hold, this lies from `start` to the end of the axis.
TW_DEVICE int end_of_group(const GroupEnds& ends, int group, int start) {
    return greater(lesser(load_global(ends.data + group * ends.stride), ends.total), start);
}

template <class Body>
TW_DEVICE void walk(const DepthGroupOrder& order, int worker, int workers, Body body) {
    walk(order.tiles, worker, workers, [&](Work work) {
        work.k_origin = work.batch == 0 ? 0 : end_of_group(order.ends, work.batch - 1, 0);
        work.k_extent = end_of_group(order.ends, work.batch, work.k_origin) - work.k_origin;
        // An empty group multiplies one block of zeros.
        work.k_begin = 0;
        work.k_end = greater(divide_up(work.k_extent, order.depth), 1);
        body(work);
    });
}

template <class Body>
TW_DEVICE void walk(const OutputGroupOrder& order, int worker, int workers, Body body) {
    const auto oriented = [&](int cut, int other) {
        return order.cut == Axis::row ? Coordinate{cut, other} : Coordinate{other, cut};
    };
    const Coordinate tile = oriented(order.tile.row, order.tile.column);
    const int count = order.ends.count;
    int group = -1;
    int start = 0;
    int end = 0;
    int tiles_down = 0;
    await_previous_kernel();
    // The index counts from the group's first tile.
    for (int index = worker;; index += workers) {
        while (index >= tiles_down * order.other_tiles) {
            index -= tiles_down * order.other_tiles;
            if (++group > count) {
                return;
            }
            start = end;
            end = group < count ? end_of_group(order.ends, group, start) : order.ends.total;
            tiles_down = divide_up(end - start, tile.row);
        }
        const int top = index / (order.band * order.other_tiles) * order.band;
        const int height = lesser(order.band, tiles_down - top);
        const int in_band = index - top * order.other_tiles;
        // What follows the last group multiplies the block after the last, which is zeros.
        const int k_begin = group < count ? 0 : order.k_blocks;
        body(Work{.origin =
                      oriented(start + (top + in_band % height) * tile.row, in_band / height * tile.column),
                  .k_begin = k_begin,
                  .k_end = greater(order.k_blocks, k_begin + 1),
                  .batch = lesser(group, count - 1),
                  .end = oriented(end, unbounded)});
    }
}

} // namespace tilework::kernel
