// Reads what a lane of a depthwise convolution needs for its columns of the output.
#pragma once

#include "tilework/kernel/isa/small_numbers.hpp"
#include "tilework/kernel/ops/conv_arguments.hpp"
#include "tilework/kernel/tile/tile.hpp"

namespace tilework::kernel {

/// Of one of the two inputs. `filter_stride` leads from one output channel of a group to the next.
template <class T, DepthwiseShape shape>
class ColumnReader {
public:
    using Values = Vector<T, shape.columns>;

    /// Columns past the last repeat it, so that they can be read.
    TW_DEVICE ColumnReader(const DepthwiseArguments& arguments, const GridView& grid, i64 filter_stride,
                           int column) {
        const auto* data = static_cast<const T*>(grid.data);
        if constexpr (shape.gathers) {
            TW_UNROLL
            for (int i = 0; i < shape.columns; ++i) {
                const auto [group, filter] =
                    arguments.group_columns.divide(lesser(column + i, arguments.columns - 1));
                starts_[i] = data + (group * grid.group_stride + filter * filter_stride);
            }
        } else {
            starts_[0] = data + lesser(column, arguments.columns - shape.columns);
        }
    }

    /// Zeros unless it is `inside`.
    [[nodiscard]] TW_DEVICE Values at(i64 offset, bool inside = true) const {
        if constexpr (shape.gathers) {
            Values values{};
            TW_UNROLL
            for (int i = 0; i < shape.columns; ++i) {
                if (inside) {
                    values.values[i] = load_global(starts_[i] + offset);
                }
            }
            return values;
        } else {
            // As words, the numbers stay packed until they are widened.
            using Words = Vector<u32, sizeof(Values) / sizeof(u32)>;
            return bit_cast<Values>(inside ? load_global(reinterpret_cast<const Words*>(starts_[0] + offset))
                                           : Words{});
        }
    }

private:
    const T* starts_[shape.gathers ? shape.columns : 1];
};

/// Adds the products of the columns of `x` and `y` to `sums`. Integer sums wrap.
template <class Sum, class A, class B, int count>
TW_DEVICE void add_products(Sum* sums, const Vector<A, count>& x, const Vector<B, count>& y) {
    TW_UNROLL
    for (int i = 0; i < count; ++i) {
        if constexpr (is_same<Sum, i32>) {
            sums[i] =
                static_cast<i32>(static_cast<u32>(sums[i]) + static_cast<u32>(x.values[i] * y.values[i]));
        } else {
            sums[i] = isa::multiply_add(cast<Sum>(x.values[i]), cast<Sum>(y.values[i]), sums[i]);
        }
    }
}

} // namespace tilework::kernel
