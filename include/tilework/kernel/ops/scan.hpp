// A search without a product: each warp computes its keys directly, in one pass over its rows of the data.
#pragma once

#include "tilework/kernel/epilogue/epilogue.hpp"
#include "tilework/kernel/metric/direct.hpp"
#include "tilework/kernel/metric/lists.hpp"

namespace tilework::kernel {

/// Each warp takes `down` queries at a time, 1 or 8.
template <Formula formula, class Real, class R, int down, Sink Output>
TW_DEVICE void scan(const ScanArguments& arguments, const typename Output::Arguments& output) {
    constexpr int warps = pass_threads / wave_size;
    constexpr int width = direct_layout(down, wave_size).shape().column;
    const auto& [rows, segments, segment_columns, wanted] = arguments;
    const int warp = warp_index();
    const int bands = divide_up(rows.x.rows, down);
    Output sink(output, shared_memory() + static_cast<u32>(warp * Output::shared_bytes));
    await_previous_kernel();
    for (int index = block_index() * warps + warp; index < bands * segments; index += block_count() * warps) {
        const int segment = index / bands;
        // Turning the order spreads one band's segments over the warps, in case no other band is wanted.
        const int row = (index + segment) % bands * down;
        if (!any_lane(is_wanted(wanted, lesser(row + lane_index() % down, rows.x.rows - 1)))) {
            continue;
        }
        const Work work{.origin = {row, segment * segment_columns}, .layer = segment};
        begin_tile(sink, work.origin, work);
        const int end = lesser(work.origin.column + segment_columns, rows.y.rows);
        TW_NO_UNROLL
        for (Coordinate origin = work.origin; origin.column < end; origin.column += width) {
            auto keys = direct_tile<formula, Real, R, down>(rows, origin);
            TW_UNROLL
            for (Real& key : keys.values) {
                key = formula.is_similarity() ? -key : key;
            }
            sink.tile(keys, origin, work);
        }
    }
    sink.end();
}

} // namespace tilework::kernel
