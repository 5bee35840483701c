// The partial sums of a depthwise convolution's weight gradient. ops/reduce_partials.hpp adds them in order.
#pragma once

#include "tilework/kernel/epilogue/reductions.hpp"
#include "tilework/kernel/tile/column_reader.hpp"

namespace tilework::kernel {

/// One warp's sums for the taps and columns from `first` on, over the pixels of a layer.
template <class T, DepthwiseShape shape>
TW_DEVICE void sum_over_pixels(const DepthwiseGradientArguments& arguments, int layer, Coordinate first) {
    using Sum = SumOf<T>;
    constexpr int lanes_down = shape.lanes_down();
    const GridView& images = arguments.inputs.x.images;
    const Windows& windows = arguments.inputs.x.windows;
    const GridView& gradients = arguments.inputs.other;
    const int column = first.column + lane_index() % shape.lanes_across * shape.columns;
    const ColumnReader<T, shape> x(arguments.inputs, images, 0, column);
    const ColumnReader<T, shape> dy(arguments.inputs, gradients, gradients.channel_stride, column);
    Spot<shape.axes> taps[shape.rows];
    i64 offsets[shape.rows];
    TW_UNROLL
    for (int i = 0; i < shape.rows; ++i) {
        taps[i] = windows.tap_of<shape.axes>(lesser(first.row + i, windows.columns - 1));
        offsets[i] = images.offset_of(taps[i], images.channel_stride);
    }
    Sum sums[shape.rows][shape.columns] = {};
    const int end = lesser(windows.rows, (layer + 1) * arguments.pixels);
    TW_NO_UNROLL
    for (int row = layer * arguments.pixels + lane_index() / shape.lanes_across; row < end;
         row += lanes_down) {
        const Spot<shape.axes> pixel = windows.pixel_of<shape.axes>(row);
        const Spot<shape.axes> corner = windows.corner_of(pixel);
        const i64 start = images.offset_of(corner, images.item_stride);
        const auto gradient = dy.at(gradients.offset_of(pixel, gradients.item_stride));
        typename ColumnReader<T, shape>::Values inputs[shape.rows];
        TW_UNROLL
        for (int i = 0; i < shape.rows; ++i) {
            inputs[i] = x.at(start + offsets[i], windows.contains(corner, taps[i]));
        }
        TW_UNROLL
        for (int i = 0; i < shape.rows; ++i) {
            add_products(sums[i], inputs[i], gradient);
        }
    }
    const MatrixView own =
        arguments.partials.layer<Sum>(layer).template starting_at<Sum>({first.row, column});
    TW_UNROLL
    for (int i = 0; i < shape.rows * shape.columns; ++i) {
        const Coordinate place{i / shape.columns, i % shape.columns};
        const Sum total =
            across_lanes<shape.lanes - shape.lanes_across>(sums[place.row][place.column], Plus{});
        if (lane_index() < shape.lanes_across && own.contains(place)) {
            store_global(own.at<Sum>(place), total);
        }
    }
}

template <class T, DepthwiseShape shape>
TW_DEVICE void depthwise_gradient(const DepthwiseGradientArguments& arguments) {
    constexpr int warps = pass_threads / shape.lanes;
    constexpr int width = shape.lanes_across * shape.columns;
    const int down = divide_up(arguments.partials.rows, shape.rows);
    const int tiles = down * divide_up(arguments.partials.columns, width);
    const int warp = warp_index();
    await_previous_kernel();
    for (int index = block_index() * warps + warp; index < tiles * arguments.layers;
         index += block_count() * warps) {
        const int tile = index % tiles;
        sum_over_pixels<T, shape>(arguments, index / tiles, {tile % down * shape.rows, tile / down * width});
    }
}

} // namespace tilework::kernel
