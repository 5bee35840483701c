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
    /// In vectors.
    int to_stride = 0;
    i64 from_stride = 0;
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
    /// Of a vector's elements, from its first.
    i64 element_offsets[vector_bytes];
    /// Of `to`. A vector may hold several pixels, of 2 to the power of `pixel_shift` channels each.
    int padded_channels;
    int pixel_shift;
    /// The pixel of `from` at the start of a line.
    int first_pixel;
};

/// What each lane of a depthwise convolution has: a stretch of `pixels` neighbours along the width, in
/// `columns` of the channels of all groups.
struct DepthwiseShape {
    int axes;
    int lanes;
    int lanes_across;
    int pixels;
    /// If there are several, they are whole groups with `group_width` channels on both sides, and one load.
    int columns;
    int group_width = 1;
    /// Of a tap set: neighbours along the width, for which the stretch loads each input once. If there are
    /// several, `step` is the stride.
    int taps = 1;
    int step = 1;

    [[nodiscard]] TW_INLINE constexpr bool gathers() const { return columns == 1; }
    /// The inputs under a stretch's windows, for one tap set.
    [[nodiscard]] TW_INLINE constexpr int span() const { return (pixels - 1) * step + taps; }
    /// What a tap set adds to an output.
    [[nodiscard]] TW_INLINE constexpr int terms() const { return taps * group_width; }
    /// The tap sets that a lane of a weight gradient sums at once: a 3×3 filter's worth.
    [[nodiscard]] TW_INLINE constexpr int gradient_sets() const { return greater(9 / terms(), 1); }

    /// A block's stretches and columns.
    [[nodiscard]] TW_INLINE constexpr Coordinate tile() const {
        return {pass_threads / lanes_across, lanes_across * columns};
    }

    /// Rows count from each lane's own stretch.
    [[nodiscard]] TW_INLINE constexpr Layout layout() const {
        return {.registers = {{across(columns), down(pixels)}},
                .lanes = {{across(lanes_across, columns), down(lanes / lanes_across, 0)}},
                .warps = {{down(pass_threads / lanes, 0)}}};
    }
};

struct DepthwiseArguments {
    /// Its taps are tap sets, and its channels those of a group that a load does not cover.
    WindowOperand x;
    /// The filters, or the output's gradient.
    GridView other;
    /// The output channels of one group, and of all.
    Divisor group_columns;
    int columns;
    Divisor stretches_in_line;
    int stretches;
};

/// Each layer of `partials` gets the sums over some stretches, with a row for each term of each tap set.
struct DepthwiseGradientArguments {
    DepthwiseArguments inputs;
    MatrixView partials;
    int layers;
    int stretches_in_layer;
};

} // namespace tilework::kernel
