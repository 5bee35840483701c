// What the host must know of the kernels that only convolutions have.
#pragma once

#include "tilework/kernel/ops/pass_arguments.hpp"
#include "tilework/kernel/tile/window.hpp"

namespace tilework::kernel {

/// One digit of the number of a vector that `pack_grid` writes, and what each of its values adds.
struct PackDigit {
    Divisor extent = Divisor(1);
    int channel_step = 0;
    int pixel_step = 0;
    i64 from_stride = 0;
    i64 to_stride = 0;
};

struct PackArguments {
    static constexpr int rank = 7;

    const void* from;
    void* to;
    /// The fastest first. Channels and the pixels along the width go by their steps, not by `from_stride`.
    PackDigit digits[rank];
    int vectors;
    /// Of `from`. What lies outside them is zeros.
    int channels;
    int pixels;
    i64 channel_stride;
    i64 pixel_stride;
    /// Of `to`. A vector may hold several pixels, of 2 to the power of `pixel_shift` channels each.
    int padded_channels;
    int pixel_shift;
    /// The pixel of `from` at the start of a line.
    int first_pixel;
};

/// How the lanes of a depthwise convolution share its output, whose columns are the channels of all groups.
struct DepthwiseShape {
    int axes;
    int lanes;
    int lanes_across;
    /// Of one lane. In a weight gradient, the rows are taps.
    int rows;
    int columns;
    /// Each column's element is loaded on its own. Otherwise each group has one channel, and they are
    /// neighbours.
    bool gathers;

    [[nodiscard]] TW_INLINE constexpr int lanes_down() const { return lanes / lanes_across; }

    [[nodiscard]] TW_INLINE constexpr Layout layout() const {
        return {.registers = {{across(columns), down(rows, lanes_down())}},
                .lanes = {{across(lanes_across, columns), down(lanes_down())}},
                .warps = {{down(pass_threads / lanes, rows * lanes_down())}}};
    }
};

struct DepthwiseArguments {
    WindowOperand x;
    /// The filters, or the output's gradient.
    GridView other;
    /// The output channels of one group, and of all.
    Divisor group_columns;
    int columns;
};

/// Each layer of `partials` gets the sums over `pixels` of the output, with a row for each tap and channel.
struct DepthwiseGradientArguments {
    DepthwiseArguments inputs;
    MatrixView partials;
    int layers;
    int pixels;
};

} // namespace tilework::kernel
