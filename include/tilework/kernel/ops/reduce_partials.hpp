// Combines the partial results that the reducing sinks leave, in a fixed order.
#pragma once

#include "tilework/kernel/epilogue/reductions.hpp"
#include "tilework/kernel/ops/pass_arguments.hpp"

namespace tilework::kernel {

/// A warp takes `width` columns, and its lanes share out their rows. 0 must be neutral to `Combine`.
template <class Real, class Output, class Combine, int width>
TW_DEVICE void reduce_partials(const ReduceArguments& arguments) {
    constexpr int warps = pass_threads / wave_size;
    constexpr i64 height = wave_size / width;
    // Loads in flight. Their separate totals also keep a long sum's error down.
    constexpr int together = 8;
    const auto& [from, to, layers, merged_layers, continues] = arguments;
    const int across = divide_up(from.columns, width);
    const i64 rows = static_cast<i64>(merged_layers) * from.rows;
    const int warp = warp_index();
    await_previous_kernel();
    for (i64 index = block_index() * warps + warp; index < static_cast<i64>(layers) * across;
         index += static_cast<i64>(block_count()) * warps) {
        const auto layer = static_cast<int>(index / across);
        const int column = static_cast<int>(index % across) * width + lane_index() % width;
        const Real* top = from.template layer<Real>(layer).template at<const Real>({0, column});
        Real totals[together] = {};
        for (i64 first = lane_index() / width; first < rows && column < from.columns;
             first += together * height) {
            TW_UNROLL
            for (int i = 0; i < together; ++i) {
                const i64 row = first + i * height;
                totals[i] = Combine{}(totals[i], row < rows ? load_global(top + row * from.row_stride) : 0);
            }
        }
        Real total = 0;
        TW_UNROLL
        for (const Real part : totals) {
            total = Combine{}(total, part);
        }
        total = across_lanes<wave_size - width>(total, Combine{});
        if (lane_index() < width && column < from.columns) {
            Output* result = to.template layer<Output>(layer).template at<Output>({0, column});
            store_global(result, continues ? Combine{}(load_global(result), cast<Output>(total))
                                           : cast<Output>(total));
        }
    }
}

} // namespace tilework::kernel
