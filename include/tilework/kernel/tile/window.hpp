// The windows of a convolution as a matrix, with a row for each pixel of the output and a column for each
// tap and channel. Only its arithmetic exists: the matrix is never stored.
#pragma once

#include "tilework/kernel/schedule/divisor.hpp"
#include "tilework/kernel/tile/view.hpp"

namespace tilework::kernel {

inline constexpr int most_window_axes = 3;

/// A place along each axis, the width first, and an image or a channel.
template <int axes>
struct Spot {
    int along[axes];
    int index;
};

struct WindowAxis {
    /// Of the output.
    Divisor pixels;
    Divisor taps;
    /// Of the input.
    int extent;
    int stride;
    int dilation;
    int padding;
};

/// Code for fewer than three `axes` takes the others to have one pixel, one tap and no padding.
struct Windows {
    WindowAxis along[most_window_axes];
    /// The columns of one tap. Those from `channels` on are zeros.
    Divisor pitch;
    int channels;
    int rows;
    int columns;

    /// The output's pixel, and its image.
    template <int axes>
    [[nodiscard]] TW_INLINE Spot<axes> pixel_of(int row) const {
        Spot<axes> pixel{{}, row};
        TW_UNROLL
        for (int axis = 0; axis < axes; ++axis) {
            const auto [rest, place] = along[axis].pixels.divide(pixel.index);
            pixel.along[axis] = place;
            pixel.index = rest;
        }
        return pixel;
    }

    /// Where the pixel's window starts in the input.
    template <int axes>
    [[nodiscard]] TW_INLINE Spot<axes> corner_of(Spot<axes> pixel) const {
        TW_UNROLL
        for (int axis = 0; axis < axes; ++axis) {
            pixel.along[axis] = pixel.along[axis] * along[axis].stride - along[axis].padding;
        }
        return pixel;
    }

    /// How far the column's tap lies from the corner, and its channel.
    template <int axes>
    [[nodiscard]] TW_INLINE Spot<axes> tap_of(int column) const {
        auto [tap, channel] = pitch.divide(column);
        Spot<axes> spot{{}, channel};
        TW_UNROLL
        for (int axis = 0; axis + 1 < axes; ++axis) {
            const auto [rest, place] = along[axis].taps.divide(tap);
            spot.along[axis] = place * along[axis].dilation;
            tap = rest;
        }
        spot.along[axes - 1] = tap * along[axes - 1].dilation;
        return spot;
    }

    /// Whether the tap of that window lies on the input, not on its padding.
    template <int axes>
    [[nodiscard]] TW_INLINE bool contains(const Spot<axes>& corner, const Spot<axes>& tap) const {
        bool inside = true;
        TW_UNROLL
        for (int axis = 0; axis < axes; ++axis) {
            inside &=
                static_cast<u32>(corner.along[axis] + tap.along[axis]) < static_cast<u32>(along[axis].extent);
        }
        return inside;
    }
};

/// A corner from which no tap reaches the input.
inline constexpr int far_outside = -0x7fffffff;

/// Images or filters in global memory.
struct GridView {
    const void* data;
    i64 group_stride;
    i64 item_stride;
    i64 channel_stride;
    /// The width's first.
    i64 strides[most_window_axes];

    template <int axes>
    [[nodiscard]] TW_INLINE i64 offset_of(const Spot<axes>& spot, i64 index_stride) const {
        i64 offset = spot.index * index_stride;
        TW_UNROLL
        for (int axis = 0; axis < axes; ++axis) {
            offset += spot.along[axis] * strides[axis];
        }
        return offset;
    }
};

struct WindowOperand {
    GridView images;
    Windows windows;
};

} // namespace tilework::kernel
