// The dot-product micro-kernel: vectors along K from rows of A and from columns of B, read where they lie.
#pragma once

#include "backend/cpu/micro/outer.hpp"

namespace tilework::detail::cpu {

inline constexpr int dot_rows = 4;

/// Each column needs a register for its vector of B and one per row for sums. A needs one more.
template <class Isa>
consteval int dot_columns(int rows) {
    constexpr int most_streams = 8;
    return lesser(most_streams, (Isa::registers - 1) / (rows + 1));
}

template <class Isa, class T, class Input, int Height>
TW_INLINE void dot_tile(const Strip& strip, std::int64_t first_column) {
    constexpr int width = lanes<Isa, T>;
    constexpr int columns = dot_columns<Isa>(Height);
    const std::int64_t depth = strip.b.rows;
    const std::int64_t count = lesser<std::int64_t>(columns, strip.b.columns - first_column);
    const T* const a = static_cast<const T*>(strip.a.data);
    // Past the edge the last column is repeated, and its sums are dropped.
    const Input* b[columns];
    TW_UNROLL
    for (int column = 0; column < columns; ++column) {
        b[column] = static_cast<const Input*>(strip.b.data) +
                    (first_column + lesser<std::int64_t>(column, count - 1)) * strip.b.column_stride;
    }

    RegisterTile<Isa, T, Height, columns> tile;
    tile.start(strip);
    const auto step = [&](std::int64_t k, auto read) __attribute__((always_inline)) {
        Vector<Isa, T> a_vectors[Height];
        Vector<Isa, T> b_vectors[columns];
        tile.for_each([&](auto& sum, int row, int offset) __attribute__((always_inline)) {
            const int column = offset / width;
            if (column == 0) {
                a_vectors[row] = read(a + row * strip.a.stride + k);
            }
            if (row == 0) {
                b_vectors[column] = read(b[column] + k);
            }
            tile.add(a_vectors[row], b_vectors[column], sum);
        });
    };
    const std::int64_t whole = depth / width * width;
    for (std::int64_t k = 0; k < whole; k += width) {
        if constexpr (decltype(tile)::paired) {
            // A search has short columns, several to a page, which the hardware does not follow. Where they
            // are adjacent, this requests those of a later tile in the order of their addresses.
            constexpr int lead_tiles = 2;
            prefetch_run<columns * width>(b[0], (lead_tiles * depth + k) * columns);
        }
        step(k, [](const auto* from) { return load<Isa, T>(from); });
    }
    if (whole < depth) {
        step(whole, [&](const auto* from) { return gather<Isa, T>(from, 1, depth - whole); });
    }

    T totals[Height][columns];
    tile.for_each(
        [&](auto& sum, int row, int offset) { totals[row][offset / width] = sum_lanes<T, width>(sum); });
    const T* const partial = static_cast<const T*>(strip.partial.data);
    T* const sums = static_cast<T*>(strip.sums.data);
    TW_NO_UNROLL
    for (std::int64_t column = 0; column < count; ++column) {
        for (int row = 0; row < Height; ++row) {
            const std::int64_t at = first_column + column;
            const T earlier = partial != nullptr ? partial[row * strip.partial.stride + at] : T{};
            sums[row * strip.sums.stride + at] = totals[row][column] + earlier;
        }
    }
}

template <class Isa, class T>
void multiply_dot(const Strip& strip) {
    with_input_type<Isa, T>(strip.b.dtype, [&]<class Input>(Input) {
        with_count<dot_rows>(strip.rows, [&]<int Height>() {
            for (std::int64_t column = 0; column < strip.b.columns; column += dot_columns<Isa>(Height)) {
                dot_tile<Isa, T, Input, Height>(strip, column);
            }
        });
    });
}

} // namespace tilework::detail::cpu
