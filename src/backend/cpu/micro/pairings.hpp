// The GEMM's micro-kernels with a metric's own operation in the place of multiplying and adding.
#pragma once

#include "backend/cpu/micro/multipliers.hpp"
#include "tilework/kernel/metric/terms.hpp"

namespace tilework::detail::cpu {

using kernel::Pairing;

constexpr bool takes_logarithms(Pairing pairing) {
    return pairing == Pairing::powered_difference || pairing == Pairing::jensen_shannon ||
           pairing == Pairing::relative_entropy;
}

template <class Isa, class T, Pairing Operation>
struct Paired : Isa {
    using V = Vector<Isa, T>;
    /// Fewer than a product has, for the differences need registers too.
    static constexpr int tile_rows = takes_logarithms(Operation) ? 1 : 4;

    static TW_INLINE V add_pairs(V x, V y, V totals, T p) {
        if constexpr (takes_logarithms(Operation)) {
            return add_out_of_line(x, y, totals, p);
        } else {
            return add_in_line(x, y, totals, p);
        }
    }

    static TW_INLINE V join(V first, V second) {
        if constexpr (Operation == Pairing::largest_difference) {
            // As integers, magnitudes keep their order and NaN is above them all.
            using Bits = kernel::Choose<is_same<T, f32>, i32, std::int64_t>;
            return as<Isa, Bits>(first) > as<Isa, Bits>(second) ? first : second;
        } else {
            return first + second;
        }
    }

private:
    // The common ones are spelt out for vectors: a tile of loops over lanes takes seconds to compile.
    static TW_INLINE V add_in_line(V x, V y, V totals, T p) {
        if constexpr (Operation == Pairing::product) {
            return Isa::multiply_add(x, y, totals);
        } else if constexpr (Operation == Pairing::squared_difference) {
            return Isa::multiply_add(x - y, x - y, totals);
        } else if constexpr (Operation == Pairing::absolute_difference ||
                             Operation == Pairing::largest_difference) {
            return join(totals, magnitudes<Isa, T>(x - y));
        } else {
            return each_lane<Isa, T>([&](int lane) __attribute__((always_inline)) {
                return kernel::add_pair<Operation, T>(totals[lane], x[lane], y[lane], p);
            });
        }
    }

    [[gnu::noinline]] static V add_out_of_line(V x, V y, V totals, T p) {
        return add_in_line(x, y, totals, p);
    }
};

/// The strip from (row, column) on, where the column is that of a vector of a packed B.
template <class Isa, class T>
TW_INLINE Strip strip_from(Strip strip, std::int64_t row, std::int64_t column) {
    const auto move = [](void*& data, std::int64_t offset) { data = static_cast<T*>(data) + offset; };
    constexpr int panel_width = panel_words<Isa, T>;
    move(strip.a.data, row * strip.a.stride);
    move(strip.b.data, column / panel_width * strip.panel_stride + column % panel_width);
    move(strip.sums.data, row * strip.sums.stride + column);
    if (strip.partial.data != nullptr) {
        move(strip.partial.data, row * strip.partial.stride + column);
    }
    return strip;
}

/// Edges go a row or a vector at a time, so that few tiles are compiled.
template <class Pair, class T, int Height = Pair::tile_rows>
void pair_packed(const Strip& strip) {
    if constexpr (Height > 1) {
        if (strip.rows < Height) {
            for (std::int64_t row = 0; row < strip.rows; ++row) {
                pair_packed<Pair, T, 1>(strip_from<Pair, T>(strip, row, 0));
            }
            return;
        }
    }
    std::int64_t column = 0;
    if constexpr (Pair::tile_rows > 1) {
        constexpr int panel_width = panel_words<Pair, T>;
        for (; column + panel_width - lanes<Pair, T> < strip.b.columns; column += panel_width) {
            multiply_packed_panel<Pair, T, Height, Pair::tile_vectors>(strip, column / panel_width);
        }
    }
    for (; column < strip.b.columns; column += lanes<Pair, T>) {
        multiply_packed_panel<Pair, T, Height, 1>(strip_from<Pair, T>(strip, 0, column), 0);
    }
}

template <class Pair, class T>
void pair_dot(const Strip& strip) {
    with_input_type<Pair, T>(strip.b.dtype, [&]<class Input>(Input) {
        for (std::int64_t column = 0; column < strip.b.columns; column += dot_columns<Pair>(1)) {
            dot_tile<Pair, T, Input, 1>(strip, column);
        }
    });
}

template <class Isa, class T, Pairing Operation>
consteval Multiplier make_paired_multiplier() {
    using Pair = Paired<Isa, T, Operation>;
    constexpr const char* instruction = Isa::vector_bytes == 64   ? "512-bit vector arithmetic"
                                        : Isa::vector_bytes == 32 ? "256-bit vector arithmetic"
                                                                  : "128-bit vector arithmetic";
    constexpr double step_cycles = Isa::step_cycles * kernel::instructions_of(Operation);
    Multiplier multiplier = describe_multiplier<Isa, T, T, T>(is_same<T, f32> ? WordType::f32 : WordType::f64,
                                                              instruction, step_cycles);
    multiplier.packed.rows = Pair::tile_rows;
    if constexpr (Operation != Pairing::product) {
        multiplier.packed.multiply = pair_packed<Pair, T>;
    }
    // The others take longer to compute than B takes to pack, or are seldom used.
    if constexpr (Operation == Pairing::squared_difference || Operation == Pairing::absolute_difference) {
        multiplier.dot = {1, dot_columns<Isa>(1), pair_dot<Pair, T>};
    }
    return multiplier;
}

/// The total of two pieces of rows that are padded to whole cache lines.
template <class Isa, Pairing Operation>
f64 total_of_pieces(const f64* x, const f64* y, std::int64_t count, f64 p) {
    using Pair = Paired<Isa, f64, Operation>;
    constexpr int width = lanes<Isa, f64>;
    // Two totals take turns, so that a step need not wait for the one before.
    Vector<Isa, f64> totals{};
    Vector<Isa, f64> other{};
    for (std::int64_t start = 0; start < count; start += width) {
        const auto added = Pair::add_pairs(load<Isa, f64>(x + start), load<Isa, f64>(y + start), other, p);
        other = totals;
        totals = added;
    }
    totals = Pair::join(totals, other);
    f64 total = 0;
    for (int lane = 0; lane < width; ++lane) {
        total = kernel::join_totals<Operation, f64>(total, totals[lane]);
    }
    return total;
}

} // namespace tilework::detail::cpu
