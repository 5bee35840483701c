// Adds up the partial sums of split-K or stream-K in index order, and applies the epilogue. With none, it is
// the GEMM of K = 0.
#pragma once

#include "tilework/kernel/epilogue/epilogue.hpp"
#include "tilework/kernel/epilogue/reductions.hpp"
#include "tilework/kernel/ops/pass_arguments.hpp"
#include "tilework/kernel/schedule/stream_order.hpp"

namespace tilework::kernel {

/// For SplitSums or a StreamOrder.
template <class Parts>
inline constexpr EpilogueShape sum_partials_shape{.layout =
                                                      sum_layout(wave_size, is_same<Parts, StreamOrder>),
                                                  .warps = pass_threads / wave_size,
                                                  .piece_registers = partial_sum_run,
                                                  .unrolled = true};

/// The sums of one piece of the output: `count` layers of `sums`, which starts at the piece.
struct Pile {
    Work work;
    MatrixView sums;
    int count;
};

TW_DEVICE i64 count_piles(const SplitSums& parts, Coordinate piece) {
    return static_cast<i64>(parts.batches) * parts.first.rows * divide_up(parts.first.columns, piece.column);
}

template <class Sum>
TW_DEVICE Pile pile_at(const SplitSums& parts, Coordinate piece, i64 index) {
    const int across = divide_up(parts.first.columns, piece.column);
    const i64 row = index / across;
    const int batch = parts.batches == 1 ? 0 : static_cast<int>(row / parts.first.rows);
    const Coordinate origin{static_cast<int>(row - static_cast<i64>(batch) * parts.first.rows),
                            static_cast<int>(index - row * across) * piece.column};
    MatrixView sums = parts.first.layer<Sum>(batch).template starting_at<Sum>(origin);
    sums.layer_stride = parts.batches * parts.first.layer_stride;
    return {{.origin = origin, .batch = batch, .layer = batch}, sums, parts.count};
}

TW_DEVICE i64 count_piles(const StreamOrder& order, Coordinate piece) {
    return static_cast<i64>(order.shared_tiles()) * (order.slot_elements() / (piece.row * piece.column));
}

template <class Sum>
TW_DEVICE Pile pile_at(const StreamOrder& order, Coordinate piece, i64 index) {
    const Coordinate size = order.tiles().tile();
    const int per_tile = order.slot_elements() / (piece.row * piece.column);
    const int across = size.column / piece.column;
    const int tile = static_cast<int>(index) / per_tile;
    const int within = static_cast<int>(index) % per_tile;
    const Coordinate corner{within / across * piece.row, within % across * piece.column};
    const int first = order.first_slot(tile);
    const MatrixView slots{order.parking(), size.column, 1, size.row, size.column, order.slot_elements()};
    Pile pile{order.tiles().at(order.whole_tiles() + tile),
              slots.layer<Sum>(first).template starting_at<Sum>(corner), order.last_slot(tile) - first + 1};
    pile.work.origin = pile.work.origin + corner;
    pile.sums.layer_stride = slots.layer_stride;
    return pile;
}

template <class Sum, Layout layout>
TW_DEVICE auto add_up(const Pile& pile) {
    constexpr int run = vector_bytes / sizeof(Sum);
    using Run = Vector<Sum, run>;
    // Enough loads in flight to hide most of L2's latency.
    constexpr int together = 8;
    Tile<Sum, layout> sum{};
    TW_UNROLL
    for (int start = 0; start < partial_sum_run; start += run) {
        const Coordinate place = sum.coordinate(start);
        const Sum* address =
            static_cast<const Sum*>(pile.sums.data) + place.row * pile.sums.row_stride + place.column;
        for (int first = 0; first < pile.count && pile.sums.contains(place); first += together) {
            Run runs[together] = {};
            TW_UNROLL
            for (int i = 0; i < together; ++i) {
                if (first + i < pile.count) {
                    runs[i] = load_global(
                        reinterpret_cast<const Run*>(address + (first + i) * pile.sums.layer_stride));
                }
            }
            TW_UNROLL
            for (int i = 0; i < together * run; ++i) {
                Sum& total = sum.values[start + i % run];
                total = Plus{}(total, runs[i / run].values[i % run]);
            }
        }
    }
    return sum;
}

template <class Sum, class Finish, class Parts, class... EpilogueArguments>
TW_DEVICE void sum_partials(const Parts& parts, const EpilogueArguments&... epilogue_arguments) {
    constexpr Layout layout = sum_partials_shape<Parts>.layout;
    constexpr int warps = sum_partials_shape<Parts>.warps;
    constexpr Coordinate piece = layout.shape();
    const int warp = warp_index();
    const i64 piles = count_piles(parts, piece);
    Finish finish(epilogue_arguments..., warp);
    await_previous_kernel();
    for (i64 index = block_index() * warps + warp; index < piles;
         index += static_cast<i64>(block_count()) * warps) {
        const Pile pile = pile_at<Sum>(parts, piece, index);
        finish.begin(pile.work);
        finish.tile(add_up<Sum, layout>(pile), pile.work);
    }
    finish.end();
}

} // namespace tilework::kernel
