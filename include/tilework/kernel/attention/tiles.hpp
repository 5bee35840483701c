// Hands out attention's tiles: which rows a block keeps, and which blocks of the other sequence they see.
//
// Lengths are on the device, where nothing can refuse them, so they are clamped to the tensors.
#pragma once

#include "tilework/kernel/attention/arguments.hpp"
#include "tilework/kernel/isa/device.hpp"

namespace tilework::kernel {

struct Sequence {
    int batch;
    int start;
    int length;
};

/// One block of the stream.
struct Step {
    int head;
    /// It may lie before the sequence.
    int first;
};

/// Its blocks are counted back from the last column that it sees, so none passes the sequence's end.
/// What the last of them has before the first column that it sees is not read.
struct AttentionTile {
    Sequence rows;
    Sequence columns;
    Band band;
    int head;
    int first_row;
    /// Of its rows that lie in the sequence.
    Interval positions;
    int part;
    int split;
    int first_seen;
    Step first_step;
    /// Where the last block of each streamed head starts.
    int last_first;
    int steps;

    template <AttentionShape shape>
    [[nodiscard]] TW_DEVICE Step after(Step step) const {
        if (shape.pass == AttentionPass::keys && step.first == last_first) {
            return {step.head + 1, first_step.first};
        }
        return {step.head, step.first - shape.block};
    }
};

/// Where a packed sequence starts. Positions before the first sequence and after the last count as those
/// with the indices −1 and `count`, which see nothing.
TW_DEVICE int packed_start(const Sequences& all, int count, int index) {
    if (index < 0 || index > count) {
        return index < 0 ? 0 : all.positions;
    }
    return greater(lesser(load_global(all.bounds + index * all.stride), all.positions), 0);
}

TW_DEVICE Sequence sequence_of(const Sequences& all, int count, int index) {
    if (all.packed) {
        const int start = packed_start(all, count, index);
        return {0, start, greater(packed_start(all, count, index + 1) - start, 0)};
    }
    if (all.bounds == nullptr) {
        return {index, 0, all.positions};
    }
    const i32* const bound = all.bounds + index * all.stride;
    // The low words of bounds in i64 may wrap.
    const u32 length =
        static_cast<u32>(load_global(bound + all.stride)) - static_cast<u32>(load_global(bound));
    return {index, 0, greater(lesser(static_cast<int>(length), all.positions), 0)};
}

/// Finds the packed sequence that owns `slot`, and makes that count from the sequence's first. Each owns the
/// slots that its rows would touch if tiles lay end to end, which needs no sum over those before it.
template <int rows>
TW_DEVICE int find_owner(const AttentionOrder& order, int& slot) {
    int owner = -1;
    int owners_first = 0;
    for (int end = order.sequences + 1; end - owner > 1;) {
        const int middle = (owner + end) / 2;
        const int first =
            packed_start(order.rows, order.sequences, middle) * order.sharers.value() / rows + middle + 1;
        if (first <= slot) {
            owner = middle;
            owners_first = first;
        } else {
            end = middle;
        }
    }
    slot -= owners_first;
    return owner;
}

/// Fills in all that depends on the rows' place.
template <AttentionShape shape>
TW_DEVICE void place_tile(const AttentionOrder& order, int index, AttentionTile& tile) {
    constexpr bool streams_queries = shape.pass == AttentionPass::keys;
    tile.first_row = index * shape.rows;
    tile.positions = {
        order.sharers.divide(tile.first_row).quotient,
        lesser(order.sharers.divide(tile.first_row + shape.rows - 1).quotient + 1, tile.rows.length)};
    tile.band = order.band.between(tile.rows.length, tile.columns.length);
    const Interval seen = tile.band.seen_by_any(tile.positions, {0, tile.columns.length});
    const int all_blocks = divide_up(greater(seen.end - seen.begin, 0), shape.block);
    const int of_split = order.splits.divide(all_blocks + order.splits.value() - 1).quotient;
    const int blocks = greater(lesser(all_blocks - tile.split * of_split, of_split), 0);
    const int end = seen.end - tile.split * of_split * shape.block;
    tile.first_step = {streams_queries ? tile.head * order.group.value()
                                       : order.group.divide(tile.head).quotient,
                       end - shape.block};
    tile.first_seen = seen.begin;
    tile.last_first = end - blocks * shape.block;
    tile.steps = streams_queries ? blocks * order.group.value() : blocks;
}

/// Calls `body` with each tile of this block. Those with most to see under a causal mask come first.
template <AttentionShape shape, class Body>
TW_DEVICE void for_each_tile(const AttentionOrder& order, Body body) {
    await_previous_kernel();
    const int halves = order.paired ? 2 : 1;
    TW_NO_UNROLL
    for (int turn = 0, work = block_index(); work < order.count;) {
        AttentionTile tile;
        tile.part = work % shape.parts;
        auto [of_slot, slot] = order.slots.divide(work / shape.parts);
        const auto [of_head, head] = order.heads.divide(of_slot);
        const auto [of_split, split] = order.splits.divide(of_head);
        const int sequence = order.rows.packed ? find_owner<shape.rows>(order, slot) : of_split;
        tile.head = head * order.sharers.value();
        tile.split = split;
        tile.rows = sequence_of(order.rows, order.sequences, sequence);
        tile.columns = sequence >= 0 && sequence < order.sequences
                           ? sequence_of(order.columns, order.sequences, sequence)
                           : Sequence{};
        const int mirror = divide_up(tile.rows.length * order.sharers.value(), shape.rows) - 1 - slot;
        if (turn == 0 ? mirror >= 0 : mirror > slot) {
            place_tile<shape>(order, (turn == 0) == (shape.pass == AttentionPass::keys) ? slot : mirror,
                              tile);
            body(tile);
        }
        if (++turn == halves) {
            turn = 0;
            work += block_count();
        }
    }
}

} // namespace tilework::kernel
