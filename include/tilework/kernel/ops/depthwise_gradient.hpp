// The partial sums of a depthwise convolution's weight gradient. ops/reduce_partials.hpp adds them in order.
#pragma once

#include "tilework/kernel/epilogue/reductions.hpp"
#include "tilework/kernel/loop/depthwise_lane.hpp"

namespace tilework::kernel {

/// One warp's sums for the tap sets and columns from `first` on, over the stretches of a layer.
template <class T, DepthwiseShape shape>
TW_DEVICE void sum_over_pixels(const DepthwiseGradientArguments& arguments, int layer, Coordinate first) {
    using Sum = SumOf<T>;
    constexpr int sets = shape.gradient_sets();
    constexpr int terms = shape.terms();
    const DepthwiseArguments& inputs = arguments.inputs;
    const GridView& gradients = inputs.other;
    const int column = first.column + lane_index() % shape.lanes_across * shape.columns;
    const ColumnReader<T, shape> x(inputs, inputs.x.images, 0, column);
    const ColumnReader<T, shape> dy(inputs, gradients, gradients.channel_stride, column);
    Spot<shape.axes> taps[sets];
    i64 offsets[sets];
    TW_UNROLL
    for (int set = 0; set < sets; ++set) {
        const auto& [images, windows] = inputs.x;
        taps[set] = windows.template tap_of<shape.axes>(lesser(first.row + set, windows.columns - 1));
        offsets[set] = images.offset_of(taps[set], images.channel_stride);
    }
    Sum sums[sets * terms][shape.columns] = {};
    const int end = lesser(inputs.stretches, (layer + 1) * arguments.stretches_in_layer);
    TW_NO_UNROLL
    for (int index = layer * arguments.stretches_in_layer + lane_index() / shape.lanes_across; index < end;
         index += shape.lanes / shape.lanes_across) {
        const Stretch<T, shape> stretch(inputs, index);
        typename Stretch<T, shape>::Inputs under[sets];
        TW_UNROLL
        for (int set = 0; set < sets; ++set) {
            stretch.load(under[set], x, taps[set], offsets[set]);
        }
        typename ColumnReader<T, shape>::Values factors[shape.pixels];
        dy.read(factors, gradients.offset_of(stretch.first_pixel(), gradients.item_stride),
                gradients.strides[0], [&](int i) { return i == 0 || i < stretch.pixels_left(); });
        TW_UNROLL
        for (int i = 0; i < shape.pixels; ++i) {
            // Past a line's end the gradient is 0, but an infinite input would still spoil a sum.
            if (i > 0 && i >= stretch.pixels_left()) {
                break;
            }
            TW_UNROLL
            for (int row = 0; row < sets * terms; ++row) {
                const int input = i * shape.step + row % terms / shape.group_width;
                add_products<shape>(sums[row], widened(under[row / terms][input]), row % shape.group_width,
                                    widened(factors[i]));
            }
        }
    }
    const MatrixView own =
        arguments.partials.layer<Sum>(layer).template starting_at<Sum>({first.row * terms, column});
    TW_UNROLL
    for (int i = 0; i < sets * terms * shape.columns; ++i) {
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
    constexpr int width = shape.tile().column;
    constexpr int sets = shape.gradient_sets();
    const int down = divide_up(arguments.inputs.x.windows.columns, sets);
    const int tiles = down * divide_up(arguments.partials.columns, width);
    const int warp = warp_index();
    await_previous_kernel();
    for (int index = block_index() * warps + warp; index < tiles * arguments.layers;
         index += block_count() * warps) {
        const int tile = index % tiles;
        sum_over_pixels<T, shape>(arguments, index / tiles, {tile % down * sets, tile / down * width});
    }
}

} // namespace tilework::kernel
