// What one lane of a depthwise convolution reads and multiplies, in either direction.
#pragma once

#include "tilework/kernel/isa/small_numbers.hpp"
#include "tilework/kernel/ops/conv_arguments.hpp"
#include "tilework/kernel/tile/tile.hpp"

namespace tilework::kernel {

/// Reads the lane's columns from one of the two inputs.
template <class T, DepthwiseShape shape>
class ColumnReader {
public:
    using Values = Vector<T, shape.columns>;

    /// `filter_stride` leads from one output channel of a group to the next. Columns past the last repeat it,
    /// so that they can be read.
    TW_DEVICE ColumnReader(const DepthwiseArguments& arguments, const GridView& grid, i64 filter_stride,
                           int column) {
        const auto* data = static_cast<const T*>(grid.data);
        if constexpr (shape.gathers()) {
            const auto [group, filter] =
                arguments.group_columns.divide(lesser(column, arguments.columns - 1));
            start_ = data + (group * grid.group_stride + filter * filter_stride);
        } else {
            start_ = data + lesser(column, arguments.columns - shape.columns);
        }
    }

    /// Reads places that lie `stride` apart. Those for which `is_inside` fails are zeros.
    template <int count, class IsInside>
    TW_DEVICE void read(Values (&values)[count], i64 offset, i64 stride, const IsInside& is_inside) const {
        // As words, the numbers stay packed until they are widened.
        using Bits = Choose<sizeof(Values) < sizeof(u32), Choose<sizeof(T) == 1, u8, u16>,
                            Vector<u32, greater<int>(sizeof(Values) / sizeof(u32), 1)>>;
        // In bytes, each further address costs one addition.
        const auto* address = reinterpret_cast<const u8*>(start_ + offset);
        TW_UNROLL
        for (int i = 0; i < count; ++i) {
            values[i] =
                bit_cast<Values>(is_inside(i) ? load_global(reinterpret_cast<const Bits*>(address)) : Bits{});
            address += stride * static_cast<i64>(sizeof(T));
        }
    }

private:
    const T* start_;
};

template <class T, int count>
TW_DEVICE Vector<SumOf<T>, count> widened(const Vector<T, count>& values) {
    Vector<SumOf<T>, count> wide;
    TW_UNROLL
    for (int i = 0; i < count; ++i) {
        if constexpr (is_integer<T>) {
            wide.values[i] = values.values[i]; // NOLINT(bugprone-signed-char-misuse): i8 is a number.
        } else {
            wide.values[i] = cast<SumOf<T>>(values.values[i]);
        }
    }
    return wide;
}

/// Adds to each column's sum its `factor` times that `channel` of its group in `x`. Integer sums wrap.
template <DepthwiseShape shape, class Sum>
TW_DEVICE void add_products(Sum* sums, const Vector<Sum, shape.columns>& x, int channel,
                            const Vector<Sum, shape.columns>& factors) {
    TW_UNROLL
    for (int i = 0; i < shape.columns; ++i) {
        const Sum input = x.values[i / shape.group_width * shape.group_width + channel];
        if constexpr (is_same<Sum, i32>) {
            sums[i] =
                static_cast<i32>(static_cast<u32>(sums[i]) + static_cast<u32>(input * factors.values[i]));
        } else {
            sums[i] = isa::multiply_add(input, factors.values[i], sums[i]);
        }
    }
}

/// A lane's neighbouring pixels of the output, and the pixels of the input under their windows.
template <class T, DepthwiseShape shape>
class Stretch {
public:
    using Place = Spot<shape.axes>;
    using Inputs = typename ColumnReader<T, shape>::Values[shape.span()];

    /// Neighbouring stretches lie in neighbouring lines.
    TW_DEVICE Stretch(const DepthwiseArguments& arguments, int index)
        : images_(arguments.x.images), windows_(arguments.x.windows) {
        const auto [of_lines, line] = windows_.along[1].pixels.divide(index);
        const auto [plane, in_line] = arguments.stretches_in_line.divide(of_lines);
        first_ = {{in_line * shape.pixels, line}, plane};
        if constexpr (shape.axes == most_window_axes) {
            const auto [image, depth] = windows_.along[2].pixels.divide(plane);
            first_.along[2] = depth;
            first_.index = image;
        }
        row_ = (plane * windows_.along[1].pixels.value() + line) * windows_.along[0].pixels.value() +
               first_.along[0];
        corner_ = windows_.corner_of(first_);
        start_ = images_.offset_of(corner_, images_.item_stride);
    }

    [[nodiscard]] TW_DEVICE const Place& first_pixel() const { return first_; }
    [[nodiscard]] TW_DEVICE int first_row() const { return row_; }
    /// Up to the end of the line, which may be more than the lane has.
    [[nodiscard]] TW_DEVICE int pixels_left() const {
        return windows_.along[0].pixels.value() - first_.along[0];
    }

    /// Pixel i has tap s, counted from `tap`, at `inputs[i × step + s]`. `offset` is that tap's in memory.
    TW_DEVICE void load(Inputs& inputs, const ColumnReader<T, shape>& x, const Place& tap, i64 offset) const {
        const int spacing = shape.taps > 1 ? 1 : windows_.along[0].stride;
        x.read(inputs, start_ + offset, spacing * images_.strides[0], [&](int i) {
            Place moved = tap;
            // A tap set of several is the filter's whole width, so these tests hold for all of them.
            moved.along[0] = (shape.taps > 1 ? 0 : tap.along[0]) + i * spacing;
            return windows_.contains(corner_, moved);
        });
    }

private:
    const GridView& images_;
    const Windows& windows_;
    Place first_;
    int row_;
    Place corner_;
    i64 start_;
};

} // namespace tilework::kernel
