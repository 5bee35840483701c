// A convolution whose groups are too narrow for a matrix instruction. Each lane sums its own outputs.
#pragma once

#include "tilework/kernel/epilogue/epilogue.hpp"
#include "tilework/kernel/tile/column_reader.hpp"

namespace tilework::kernel {

template <DepthwiseShape shape>
inline constexpr EpilogueShape depthwise_shape{.layout = shape.layout(),
                                               .warps = pass_threads / shape.lanes,
                                               .piece_registers = shape.rows * shape.columns,
                                               .unrolled = true};

/// Calls `body` with each tap, as its distance from a window's corner and as its place in a filter.
template <int axis, int axes, class Body>
TW_DEVICE void for_each_tap(const Windows& windows, Spot<axes>& tap, Spot<axes>& place, const Body& body) {
    if constexpr (axis >= 0) {
        TW_NO_UNROLL
        for (int i = 0; i < windows.along[axis].taps.value(); ++i) {
            place.along[axis] = i;
            tap.along[axis] = i * windows.along[axis].dilation;
            for_each_tap<axis - 1>(windows, tap, place, body);
        }
    } else {
        body();
    }
}

/// The sums of the lane whose first output is at `first`.
template <class A, class B, DepthwiseShape shape>
TW_DEVICE auto depthwise_sums(const DepthwiseArguments& arguments, Coordinate first) {
    constexpr int lanes_down = shape.lanes_down();
    const GridView& images = arguments.x.images;
    const Windows& windows = arguments.x.windows;
    const GridView& filters = arguments.other;
    const ColumnReader<A, shape> x(arguments, images, 0, first.column);
    const ColumnReader<B, shape> w(arguments, filters, filters.item_stride, first.column);
    Spot<shape.axes> corners[shape.rows];
    i64 starts[shape.rows];
    TW_UNROLL
    for (int i = 0; i < shape.rows; ++i) {
        const int row = lesser(first.row + i * lanes_down, windows.rows - 1);
        corners[i] = windows.corner_of(windows.pixel_of<shape.axes>(row));
        starts[i] = images.offset_of(corners[i], images.item_stride);
    }
    Tile<SumOf<A>, shape.layout()> sums{};
    TW_NO_UNROLL
    for (int channel = 0; channel < windows.channels; ++channel) {
        Spot<shape.axes> tap{{}, channel};
        Spot<shape.axes> place = tap;
        for_each_tap<shape.axes - 1>(windows, tap, place, [&] {
            const i64 offset = images.offset_of(tap, images.channel_stride);
            const auto weights = w.at(filters.offset_of(place, filters.channel_stride));
            typename ColumnReader<A, shape>::Values inputs[shape.rows];
            TW_UNROLL
            for (int i = 0; i < shape.rows; ++i) {
                inputs[i] = x.at(starts[i] + offset, windows.contains(corners[i], tap));
            }
            TW_UNROLL
            for (int i = 0; i < shape.rows; ++i) {
                add_products(&sums.values[i * shape.columns], inputs[i], weights);
            }
        });
    }
    return sums;
}

/// With no channels in the windows, it is the epilogue of zeros.
template <class A, class B, DepthwiseShape shape, class Finish, class... EpilogueArguments>
TW_DEVICE void depthwise(const DepthwiseArguments& arguments,
                         const EpilogueArguments&... epilogue_arguments) {
    constexpr Layout layout = shape.layout();
    constexpr Coordinate tile = layout.shape();
    const int warp = warp_index();
    const int across = divide_up(arguments.columns, tile.column);
    const int tiles = divide_up(arguments.x.windows.rows, tile.row) * across;
    Finish finish(epilogue_arguments..., warp);
    await_previous_kernel();
    for (int index = block_index(); index < tiles; index += block_count()) {
        const Work work{.origin = {index / across * tile.row, index % across * tile.column}};
        finish.begin(work);
        finish.tile(depthwise_sums<A, B, shape>(arguments, work.origin + layout.at(0, lane_index(), warp)),
                    work);
    }
    finish.end();
}

} // namespace tilework::kernel
