// The outer-product micro-kernel: elements of A, broadcast, times vectors from the rows of B.
#pragma once

#include "backend/cpu/micro/vector.hpp"

namespace tilework::detail::cpu {

/// A tile of sums that lives in registers. An `Isa` with `add_pairs` and `join` makes other totals than sums
/// of products.
template <class Isa, class T, int Height, int Vectors>
struct RegisterTile {
    static constexpr int width = lanes<Isa, T>;

    using V = Vector<Isa, T>;
    static constexpr bool paired = requires(V x) { Isa::join(x, x); };

    V sums[Height][Vectors];
    T exponent;

    /// Calls `visit(sum, row, column)` on each register.
    template <class Visit>
    TW_INLINE void for_each(Visit visit) {
        TW_UNROLL
        for (int row = 0; row < Height; ++row) {
            TW_UNROLL
            for (int vector = 0; vector < Vectors; ++vector) {
                visit(sums[row][vector], row, vector * width);
            }
        }
    }

    TW_INLINE void start(const Strip& strip) {
        for_each([](auto& sum, int, int) { sum = V{}; });
        exponent = paired ? static_cast<T>(strip.exponent) : 0;
    }

    TW_INLINE void add(V a, V b, V& sum) const {
        if constexpr (paired) {
            sum = Isa::add_pairs(a, b, sum, exponent);
        } else {
            sum = Isa::multiply_add(a, b, sum);
        }
    }

    template <class Input>
    TW_INLINE void add_outer_product(const T* a_column, std::int64_t a_stride, const Input* b_row) {
        Vector<Isa, T> b[Vectors];
        TW_UNROLL
        for (std::int64_t vector = 0; vector < Vectors; ++vector) {
            b[vector] = load<Isa, T>(b_row + vector * width);
        }
        for_each([&](auto& sum, int row, int column) __attribute__((always_inline)) {
            add(broadcast<Isa>(a_column[row * a_stride]), b[column / width], sum);
        });
    }

    /// Adds the strip's partial sums, and stores the tile at `column` of its sums.
    TW_INLINE void store_to(const Strip& strip, std::int64_t column) {
        const Rows from = strip.partial;
        const Rows to = strip.sums;
        if (from.data != nullptr) {
            for_each([&](auto& sum, int row, int offset) {
                const V earlier =
                    load<Isa, T>(static_cast<const T*>(from.data) + row * from.stride + column + offset);
                if constexpr (paired) {
                    sum = Isa::join(sum, earlier);
                } else {
                    sum += earlier;
                }
            });
        }
        for_each([&](auto& sum, int row, int offset) {
            store(static_cast<T*>(to.data) + row * to.stride + column + offset, sum);
        });
    }
};

/// Requests one row of the tile that starts at `column`, from the sums and from the partial sums.
template <class T, int Width>
TW_INLINE void prefetch_sums(const Strip& strip, std::int64_t row, std::int64_t column) {
    prefetch_run<Width>(static_cast<const T*>(strip.sums.data), row * strip.sums.stride + column);
    if (strip.partial.data != nullptr && strip.partial.data != strip.sums.data) {
        prefetch_run<Width>(static_cast<const T*>(strip.partial.data), row * strip.partial.stride + column);
    }
}

/// Requests this panel's share of the next strip of A, for one run of a cache line of words.
TW_INLINE void prefetch_next_a(const Upcoming& next, std::int64_t panel, std::int64_t run) {
    const std::int64_t end = lesser(next.rows, (panel + 1) * next.rows_per_panel);
    TW_NO_UNROLL
    for (std::int64_t row = panel * next.rows_per_panel; row < end; ++row) {
        prefetch(next.data, row * next.stride_bytes + run * next.run_bytes);
    }
}

/// Multiplies the strip of A by one panel of a packed B.
template <class Isa, class T, int Height, int Vectors>
[[gnu::noinline]] void multiply_packed_panel(const Strip& strip, std::int64_t panel) {
    constexpr std::int64_t panel_width = Isa::tile_vectors * lanes<Isa, T>;
    constexpr int run_steps = line_elements<T>;
    const std::int64_t column = panel * panel_width;
    const std::int64_t a_stride = strip.a.stride;
    const T* a = static_cast<const T*>(strip.a.data);
    const T* b = static_cast<const T*>(strip.b.data) + panel * strip.panel_stride;

    RegisterTile<Isa, T, Height, Vectors> tile;
    tile.start(strip);
    const auto step = [&]() __attribute__((always_inline)) {
        tile.add_outer_product(a, a_stride, b);
        a += 1;
        b += panel_width;
    };
    // A few cache lines are requested before each run of steps. All at once, they would fill the processor's
    // queue of misses and stall the multiplications behind them.
    const std::int64_t runs = strip.b.rows / run_steps;
    for (std::int64_t run = 0; run < runs; ++run) {
        prefetch_next_a(strip.next_a, panel, run);
        if (run < Height) {
            prefetch_sums<T, Vectors * lanes<Isa, T>>(strip, run, column);
        }
#pragma GCC unroll 4
        for (int count = 0; count < run_steps; ++count) {
            step();
        }
    }
    TW_NO_UNROLL
    for (std::int64_t left = strip.b.rows % run_steps; left > 0; --left) {
        step();
    }
    tile.store_to(strip, column);
}

/// Edges run smaller tiles instead of multiplying padding.
template <class Isa, class T>
void multiply_packed(const Strip& strip) {
    const auto vectors = kernel::divide_up<std::int64_t>(strip.b.columns, lanes<Isa, T>);
    const std::int64_t whole_panels = vectors / Isa::tile_vectors;
    with_count<Isa::tile_rows>(strip.rows, [&]<int Height>() {
        for (std::int64_t panel = 0; panel < whole_panels; ++panel) {
            multiply_packed_panel<Isa, T, Height, Isa::tile_vectors>(strip, panel);
        }
        with_count<Isa::tile_vectors - 1>(vectors % Isa::tile_vectors, [&]<int Vectors>() {
            multiply_packed_panel<Isa, T, Height, Vectors>(strip, whole_panels);
        });
    });
}

/// Multiplies the strip of A by a range of columns of a B that is read where it lies. The strip is a copy,
/// which stores to the sums cannot change, so that its fields stay in registers.
template <class Isa, class T, class Input, int Height, int Vectors>
[[gnu::noinline]] void multiply_streamed_columns(const Strip strip, std::int64_t first, std::int64_t end) {
    constexpr int tile_width = Vectors * lanes<Isa, T>;
    constexpr int lead_lines = 8;
    const T* const a = static_cast<const T*>(strip.a.data);
    const Matrix& b = strip.b;
    const auto lead = lesser<std::int64_t>(lead_lines * line_elements<Input>, b.columns);
    for (std::int64_t column = first; column < end; column += tile_width) {
        // B is requested a little further along its rows, and past their ends from the next block of K.
        const std::int64_t ahead =
            column + lead < b.columns ? lead : b.rows * b.row_stride + lead - b.columns;
        RegisterTile<Isa, T, Height, Vectors> tile;
        tile.start(strip);
        TW_NO_UNROLL
        for (std::int64_t k = 0; k < b.rows; ++k) {
            const Input* const b_row = static_cast<const Input*>(b.data) + k * b.row_stride + column;
            prefetch_run<tile_width>(b_row, ahead);
            tile.add_outer_product(a + k, strip.a.stride, b_row);
        }
        tile.store_to(strip, column);
    }
}

template <class Isa, class T>
void multiply_streamed(const Strip& strip) {
    const std::int64_t edge = strip.b.columns - strip.b.columns % (Isa::tile_vectors * lanes<Isa, T>);
    with_input_type<Isa, T>(strip.b.dtype, [&]<class Input>(Input) {
        with_count<Isa::tile_rows>(strip.rows, [&]<int Height>() {
            multiply_streamed_columns<Isa, T, Input, Height, Isa::tile_vectors>(strip, 0, edge);
            multiply_streamed_columns<Isa, T, Input, Height, 1>(strip, edge, strip.b.columns);
        });
    });
}

} // namespace tilework::detail::cpu
