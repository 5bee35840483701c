// A convolution whose groups are too narrow for a matrix instruction. Each lane sums its own outputs.
#pragma once

#include "tilework/kernel/epilogue/epilogue.hpp"
#include "tilework/kernel/loop/depthwise_lane.hpp"

namespace tilework::kernel {

template <DepthwiseShape shape>
inline constexpr EpilogueShape depthwise_shape{.layout = shape.layout(),
                                               .warps = pass_threads / shape.lanes,
                                               .piece_registers = shape.pixels * shape.columns,
                                               .unrolled = true};

/// Calls `body` with each tap set, as its distance from a window's corner and as its place in a filter.
/// Those along the axes before `first_axis` are one set.
template <int first_axis, int axis, int axes, class Body>
TW_DEVICE void for_each_tap(const Windows& windows, Spot<axes>& tap, Spot<axes>& place, const Body& body) {
    if constexpr (axis >= first_axis) {
        TW_NO_UNROLL
        for (int i = 0; i < windows.along[axis].taps.value(); ++i) {
            place.along[axis] = i;
            tap.along[axis] = i * windows.along[axis].dilation;
            for_each_tap<first_axis, axis - 1>(windows, tap, place, body);
        }
    } else {
        body();
    }
}

template <class A, class B, DepthwiseShape shape>
TW_DEVICE auto depthwise_sums(const DepthwiseArguments& arguments, const Stretch<A, shape>& stretch,
                              int column) {
    const GridView& images = arguments.x.images;
    const GridView& filters = arguments.other;
    const ColumnReader<A, shape> x(arguments, images, 0, column);
    const ColumnReader<B, shape> w(arguments, filters, filters.item_stride, column);
    Tile<SumOf<A>, shape.layout()> sums{};
    TW_NO_UNROLL
    for (int channel = 0; channel < arguments.x.windows.channels; ++channel) {
        Spot<shape.axes> tap{{}, channel};
        Spot<shape.axes> place = tap;
        for_each_tap<(shape.taps > 1 ? 1 : 0), shape.axes - 1>(arguments.x.windows, tap, place, [&] {
            typename Stretch<A, shape>::Inputs inputs;
            stretch.load(inputs, x, tap, images.offset_of(tap, images.channel_stride));
            const i64 first = filters.offset_of(place, filters.channel_stride);
            TW_UNROLL
            for (int c = 0; c < shape.group_width; ++c) {
                typename ColumnReader<B, shape>::Values weights[shape.taps];
                w.read(weights, first + c * filters.channel_stride, filters.strides[0],
                       [](int /*s*/) { return true; });
                TW_UNROLL
                for (int i = 0; i < shape.taps * shape.pixels; ++i) {
                    const int s = i / shape.pixels;
                    const int pixel = i % shape.pixels;
                    add_products<shape>(&sums.values[pixel * shape.columns],
                                        widened(inputs[pixel * shape.step + s]), c, widened(weights[s]));
                }
            }
        });
    }
    return sums;
}

/// With no channels in the windows, it is the epilogue of zeros.
template <class A, class B, DepthwiseShape shape, class Finish, class... EpilogueArguments>
TW_DEVICE void depthwise(const DepthwiseArguments& arguments,
                         const EpilogueArguments&... epilogue_arguments) {
    constexpr Coordinate tile = shape.tile();
    const int across = divide_up(arguments.columns, tile.column);
    const int tiles = divide_up(arguments.stretches, tile.row) * across;
    Finish finish(epilogue_arguments..., warp_index());
    await_previous_kernel();
    for (int index = block_index(); index < tiles; index += block_count()) {
        const int own = index / across * tile.row + thread_index() / shape.lanes_across;
        const int first_column = index % across * tile.column;
        const Stretch<A, shape> stretch(arguments, lesser(own, arguments.stretches - 1));
        // Each stretch is a piece of work of its own, which ends with its line.
        const Work work{
            .origin = {stretch.first_row(), first_column},
            .end = {own < arguments.stretches ? stretch.first_row() + stretch.pixels_left() : 0, unbounded}};
        finish.begin(work);
        finish.tile(depthwise_sums<A, B>(arguments, stretch,
                                         first_column + thread_index() % shape.lanes_across * shape.columns),
                    work);
    }
    finish.end();
}

} // namespace tilework::kernel
