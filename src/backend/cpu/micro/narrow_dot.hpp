// The dot-product micro-kernel for weights of 8 and 4 bits, which it widens in registers and scales as it
// goes.
#pragma once

#include "backend/cpu/micro/dot.hpp"
#include "backend/cpu/micro/runs.hpp"

namespace tilework::detail::cpu {

/// Whole groups of `least_scale_depth` elements of one column of B, and the rows of A beside them.
struct ColumnGroups {
    const f32* a = nullptr;
    std::int64_t a_stride = 0;
    const void* b = nullptr;
    std::int64_t count = 0;
    /// Group g is multiplied by `scales[(first + g) >> shift]`.
    const f32* scales = nullptr;
    std::int64_t first = 0;
    int shift = 0;
    /// From this column to one that will be needed soon.
    std::int64_t lead_bytes = 0;
};

template <class Isa, class Input, int Height>
void dot_groups(const ColumnGroups& groups, f32* totals) {
    constexpr int width = lanes<Isa, f32>;
    constexpr int vector_bytes = width * kernel::bits_of<Input> / 8;
    const f32* a = groups.a;
    const auto* b = static_cast<const Input*>(groups.b);
    Vector<Isa, f32> sums[Height] = {};
    TW_NO_UNROLL
    for (std::int64_t group = 0; group < groups.count; ++group) {
        prefetch(b, groups.lead_bytes);
        // Each group starts its own sums, so that it need not wait for the group before.
        Vector<Isa, f32> parts[Height] = {};
        TW_UNROLL
        for (int step = 0; step < least_scale_depth / width; ++step, a += width, b += vector_bytes) {
            const auto weights = load_widened<Isa>(b);
            TW_UNROLL
            for (int row = 0; row < Height; ++row) {
                parts[row] =
                    Isa::multiply_add(load<Isa, f32>(a + row * groups.a_stride), weights, parts[row]);
            }
        }
        const auto scale = broadcast<Isa>(groups.scales[(groups.first + group) >> groups.shift]);
        TW_UNROLL
        for (int row = 0; row < Height; ++row) {
            sums[row] = Isa::multiply_add(parts[row], scale, sums[row]);
        }
    }
    TW_UNROLL
    for (int row = 0; row < Height; ++row) {
        totals[row] = sum_lanes<f32, width>(sums[row]);
    }
}

template <class Isa>
class NarrowDot {
public:
    NarrowDot(const Strip& strip, const Factor& b)
        : strip_(strip), b_(b.matrix), scales_(b.scales), skipped_(b.skipped), bits_(size_in_bits(b_.dtype)),
          convert_(find_converter<Isa, f32>(b_.dtype)),
          convert_scales_(find_converter<Isa, f32>(scales_.values.dtype)) {
        const auto choose = [&]<class Input>(Input) {
            with_count<dot_rows>(strip.rows,
                                 [&]<int Height>() { dot_groups_ = dot_groups<Isa, Input, Height>; });
        };
        with_fp8_type(b_.dtype, choose);
        with_type<i8, u8, kernel::i4, kernel::e2m1>(b_.dtype, choose);
    }

    void multiply(std::int64_t column) {
        constexpr int lead_columns = 4;
        const std::int64_t offset = skipped_ + column * b_.column_stride;
        const bool starts_inside_byte = bits_ == 4 && offset % 2 != 0;
        ColumnGroups groups{.a = static_cast<const f32*>(strip_.a.data),
                            .a_stride = strip_.a.stride,
                            .b = static_cast<const u8*>(b_.data) + offset * bits_ / 8,
                            .count = starts_inside_byte ? 0 : b_.rows / least_scale_depth,
                            .lead_bytes = lead_columns * b_.column_stride * bits_ / 8};
        read_scales(column, groups);

        f32 totals[dot_rows];
        dot_groups_(groups, totals);
        for (std::int64_t group = groups.count; group * least_scale_depth < b_.rows; ++group) {
            add_group(offset, group * least_scale_depth, factors_[(groups.first + group) >> groups.shift],
                      totals);
        }

        const auto* const partial = static_cast<const f32*>(strip_.partial.data);
        TW_NO_UNROLL
        for (std::int64_t row = 0; row < strip_.rows; ++row) {
            static_cast<f32*>(strip_.sums.data)[row * strip_.sums.stride + column] =
                totals[row] + (partial != nullptr ? partial[row * strip_.partial.stride + column] : 0);
        }
    }

private:
    void read_scales(std::int64_t column, ColumnGroups& groups) {
        constexpr int group_shift = 5;
        constexpr int beyond_any_depth = 62;
        groups.scales = factors_;
        const Matrix& all = scales_.values;
        if (all.data == nullptr || b_.rows == 0) {
            factors_[0] = 1;
            groups.shift = beyond_any_depth;
            return;
        }
        const int shift = scales_.row_shift;
        const std::int64_t first = scales_.row >> shift;
        const std::int64_t offset =
            first * all.row_stride + ((scales_.column + column) >> scales_.column_shift) * all.column_stride;
        convert_scales_(
            {all.data, offset, all.row_stride, ((scales_.row + b_.rows - 1) >> shift) - first + 1}, factors_);
        groups.first = (scales_.row - (first << shift)) >> group_shift;
        groups.shift = shift - group_shift;
    }

    /// The slow way, for a group that is not whole or starts inside a byte.
    void add_group(std::int64_t offset, std::int64_t k, f32 scale, f32* totals) const {
        const auto count = lesser<std::int64_t>(least_scale_depth, b_.rows - k);
        f32 weights[least_scale_depth];
        convert_({b_.data, offset + k, 1, count}, weights);
        TW_NO_UNROLL
        for (std::int64_t row = 0; row < strip_.rows; ++row) {
            const f32* const a = static_cast<const f32*>(strip_.a.data) + row * strip_.a.stride + k;
            f32 sum = 0;
            TW_NO_UNROLL
            for (std::int64_t index = 0; index < count; ++index) {
                sum += a[index] * weights[index];
            }
            totals[row] += sum * scale;
        }
    }

    const Strip& strip_;
    const Matrix& b_;
    const Scales& scales_;
    int skipped_;
    int bits_;
    RunConverter<f32> convert_;
    RunConverter<f32> convert_scales_;
    void (*dot_groups_)(const ColumnGroups&, f32*) = nullptr;
    f32 factors_[deepest_narrow_dot / least_scale_depth + 1];
};

template <class Isa>
void multiply_narrow_dot(const Strip& strip) {
    NarrowDot<Isa> dot(strip, *strip.narrow_b);
    for (std::int64_t column = 0; column < strip.b.columns; ++column) {
        dot.multiply(column);
    }
}

} // namespace tilework::detail::cpu
