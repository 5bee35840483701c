// The outer-product micro-kernel on a matrix unit with eight tile registers of 16×16 words, such as AMX.
//
// `Isa` has `clear<Tile>`, `load<Tile>`, `stream<Tile>`, which loads what will not be used again soon,
// `store<Tile>` and `multiply_add<Sums, Left, Right>`. Its vectors do the packing.
#pragma once

#include "backend/cpu/micro/multipliers.hpp"

namespace tilework::detail::cpu {

inline constexpr int tile_size = 16;
inline constexpr std::int64_t tile_panel_width = 32;

/// Two by two tiles of sums, two of A and two of B.
struct TileShape {
    static constexpr int granule = tile_size;
    static constexpr int tile_rows = 2 * tile_size;
    static constexpr int tile_vectors = 2;
    /// The unit could do a step in 1/16 of a cycle, but the second-level cache does not keep up.
    static constexpr double step_cycles = 0.1;
};

/// Calls `visit.operator()<row, column>()` for each of Height × Width tiles.
template <int Height, int Width, class Visit>
TW_INLINE void for_each_tile(Visit visit) {
    [&]<int... Index>(std::integer_sequence<int, Index...>) __attribute__((always_inline)) {
        (visit.template operator()<Index / Width, Index % Width>(), ...);
    }(std::make_integer_sequence<int, Height * Width>{});
}

/// Requests rows of the sums that this panel will store, and of the partial sums that the next will load. The
/// unit stands still during both, so they go to the first-level cache.
template <int Count>
TW_INLINE void prefetch_tile_rows(const Strip& strip, std::int64_t first_row, std::int64_t column) {
    TW_UNROLL
    for (int line = 0; line < 2 * Count; ++line) {
        const std::int64_t row = first_row + line / 2;
        const std::int64_t at = column + std::int64_t{line % 2} * tile_size;
        prefetch<Need::write>(static_cast<const u32*>(strip.sums.data), row * strip.sums.stride + at);
        if (strip.partial.data != nullptr) {
            prefetch<Need::read>(static_cast<const u32*>(strip.partial.data),
                                 row * strip.partial.stride + at + tile_panel_width);
        }
    }
}

template <class Isa, int Height, int Width>
[[gnu::noinline]] void multiply_tile_panel(const Strip& strip, std::int64_t panel) {
    constexpr int first_of_a = 4;
    constexpr int first_of_b = 6;
    const std::int64_t first_column = panel * tile_panel_width;
    const auto corner = [&](Rows rows, std::int64_t row, std::int64_t column) {
        return static_cast<u32*>(rows.data) + row * tile_size * rows.stride + first_column +
               column * tile_size;
    };
    for_each_tile<Height, Width>([&]<int Row, int Column>() {
        if (strip.partial.data != nullptr) {
            Isa::template stream<2 * Row + Column>(corner(strip.partial, Row, Column), strip.partial.stride);
        } else {
            Isa::template clear<2 * Row + Column>();
        }
    });

    const std::int64_t a_stride = strip.a.stride;
    const std::int64_t steps = strip.b.rows / tile_size;
    const u32* a = static_cast<const u32*>(strip.a.data);
    const u32* b = static_cast<const u32*>(strip.b.data) + panel * strip.panel_stride;
    for (std::int64_t step = 0; step < steps; ++step, a += tile_size, b += tile_size * tile_panel_width) {
        // Tile registers are not renamed, so each is loaded just before its first use, when its last has
        // ended.
        for_each_tile<Height, Width>([&]<int Row, int Column>() {
            if constexpr (Column == 0) {
                Isa::template load<first_of_a + Row>(a + Row * a_stride * tile_size, a_stride);
            }
            if constexpr (Row == 0) {
                Isa::template stream<first_of_b + Column>(b + std::int64_t{Column} * tile_size,
                                                          tile_panel_width);
            }
            Isa::template multiply_add<2 * Row + Column, first_of_a + Row, first_of_b + Column>();
        });
        prefetch_next_a(strip.next_a, panel, step);
        if (step < tile_size) {
            prefetch_tile_rows<Height>(strip, step * Height, first_column);
        }
    }

    for_each_tile<Height, Width>([&]<int Row, int Column>() {
        Isa::template store<2 * Row + Column>(corner(strip.sums, Row, Column), strip.sums.stride);
    });
}

/// Rows past the strip's last hold anything, and so will their sums.
template <class Isa>
void multiply_tiles(const Strip& strip) {
    const auto across = kernel::divide_up<std::int64_t>(strip.b.columns, tile_size);
    with_count<2>(kernel::divide_up<std::int64_t>(strip.rows, tile_size), [&]<int Height>() {
        for (std::int64_t panel = 0; panel < across / 2; ++panel) {
            multiply_tile_panel<Isa, Height, 2>(strip, panel);
        }
        if (across % 2 != 0) {
            multiply_tile_panel<Isa, Height, 1>(strip, across / 2);
        }
    });
}

template <class Isa, class T, class A, class B>
consteval Multiplier make_tile_multiplier(WordType word_type) {
    // A strip of A is then 32 KiB, and stays in the first-level cache while B streams past.
    constexpr int usual_depth = 256;
    Multiplier multiplier =
        describe_multiplier<typename Isa::Packing, T, A, B>(word_type, Isa::instruction, Isa::step_cycles);
    multiplier.usual_depth = usual_depth;
    multiplier.packed.multiply = multiply_tiles<Isa>;
    multiplier.acquire = Isa::configure;
    multiplier.release = Isa::release;
    return multiplier;
}

template <template <class A, class B> class Isa>
inline constexpr Multiplier tile_multipliers[] = {
    make_tile_multiplier<Isa<bf16, bf16>, f32, bf16, bf16>(WordType::bf16),
    make_tile_multiplier<Isa<i8, i8>, u32, i8, i8>(WordType::i8_i8),
    make_tile_multiplier<Isa<i8, u8>, u32, i8, u8>(WordType::i8_u8),
    make_tile_multiplier<Isa<u8, i8>, u32, u8, i8>(WordType::u8_i8),
    make_tile_multiplier<Isa<u8, u8>, u32, u8, u8>(WordType::u8_u8)};

} // namespace tilework::detail::cpu
