// Moves a warp's tile between registers, shared memory and global memory.
#pragma once

#include "tilework/kernel/isa/small_numbers.hpp"
#include "tilework/kernel/tile/matrix_layouts.hpp"
#include "tilework/kernel/tile/tile.hpp"
#include "tilework/kernel/tile/view.hpp"

namespace tilework::kernel {

/// Elements of T in shared memory, `pitch` to a row. A pitch of 0 repeats one row.
template <class T, int pitch>
struct SharedTile {
    SharedAddress start;

    [[nodiscard]] TW_DEVICE SharedAddress at(Coordinate place) const {
        constexpr int element = sizeof(T);
        constexpr SharedLayout layout{pitch * element, this_target.shared_memory_banks};
        return start + layout.offset(place.row, place.column * element);
    }

    /// The same as `at(varying + constant)` if the two have no bit in common. Taken apart like this,
    /// constants that differ only by whole lines of the banks share one register.
    [[nodiscard]] TW_DEVICE SharedAddress at(Coordinate varying, Coordinate constant) const {
        constexpr u32 within_line = 127;
        const u32 fixed = SharedTile{0}.at(constant);
        return start + (SharedTile{0}.at(varying) ^ (fixed & within_line)) + (fixed & ~within_line);
    }
};

// A function that is given its tile's layout explicitly must return `auto`. With the type spelt out,
// NVRTC 13.2 and later cannot deduce the layout from the result.

/// Reads the part of the shared tile that starts at `origin`, as a Tile<Result, layout>.
template <class Result, Layout layout, class T, int pitch>
TW_DEVICE auto load(SharedTile<T, pitch> from, Coordinate origin = {}) {
    constexpr bool by_fragments = sizeof(T) == 2 && is_same<Result, f32> && is_made_of_fragments(layout);
    constexpr int step =
        by_fragments ? fragment_registers : lesser<int>(layout.run_length(), vector_bytes / sizeof(T));
    constexpr Digits registers = layout.registers;
    Tile<Result, layout> tile;
    TW_UNROLL
    for (int i = 0; i < tile.size; i += step) {
        if constexpr (by_fragments) {
            const FourMatrices pairs =
                load_matrices<false>(from.at(origin + registers.at(i) + fragment_row_of(lane_index())));
            TW_UNROLL
            for (int j = 0; j < step; ++j) {
                tile.values[i + j] = half_of_pair_to_f32<T>(pairs.values[j / 2], j % 2 == 1);
            }
        } else {
            const auto run = load_shared<Vector<T, step>>(from.at(origin + tile.coordinate(i)));
            TW_UNROLL
            for (int j = 0; j < step; ++j) {
                tile.values[i + j] = cast<Result>(run.values[j]);
            }
        }
    }
    return tile;
}

/// Rounds the tile to T and writes it.
template <class T, int pitch, class Real, Layout layout>
TW_DEVICE void store(SharedTile<T, pitch> to, const Tile<Real, layout>& tile) {
    constexpr bool by_fragments =
        sizeof(T) == 2 && is_made_of_fragments(layout) && this_target.has_stmatrix();
    constexpr int step = by_fragments ? fragment_registers : lesser(layout.run_length(), 2);
    constexpr Digits registers = layout.registers;
    TW_UNROLL
    for (int i = 0; i < tile.size; i += step) {
        if constexpr (by_fragments) {
            FourMatrices pairs;
            TW_UNROLL
            for (int j = 0; j < step; j += 2) {
                pairs.values[j / 2] = round_pair_to<T>(tile.values[i + j], tile.values[i + j + 1]);
            }
            store_matrices(to.at(registers.at(i) + fragment_row_of(lane_index())), pairs);
        } else if constexpr (sizeof(T) == 1 && step == 2) {
            store_shared(to.at(tile.coordinate(i)),
                         cast_pair_to_bytes<T>(tile.values[i], tile.values[i + 1]));
        } else {
            Vector<T, step> run;
            TW_UNROLL
            for (int j = 0; j < step; ++j) {
                run.values[j] = cast<T>(tile.values[i + j]);
            }
            store_shared(to.at(tile.coordinate(i)), run);
        }
    }
}

/// Gives a warp's tile another layout, and rounds it to T. `scratch` has room for the tile.
template <Layout to, class T, class Real, Layout from>
TW_DEVICE auto convert(const Tile<Real, from>& tile, SharedAddress scratch) {
    static_assert(to.shape() == from.shape(), "both layouts must cover one shape");
    if constexpr (to == from) {
        Tile<T, to> rounded;
        TW_UNROLL
        for (int i = 0; i < tile.size; ++i) {
            rounded.values[i] = cast<T>(tile.values[i]);
        }
        return rounded;
    } else {
        const SharedTile<T, from.shape().column> shared{scratch};
        // The scratch's last readers must be done before it is written.
        synchronize_warp();
        store(shared, tile);
        synchronize_warp();
        return load<T, to>(shared);
    }
}

/// Calls `body` with each `run` neighbours that the lane has: their register, their place from its first
/// element, and their values.
template <int run, class T, Layout layout, class Body>
TW_DEVICE void for_each_run(const Tile<T, layout>& tile, const Body& body) {
    static_assert(layout.run_length() % run == 0, "a run must lie in consecutive registers");
    constexpr Digits registers = layout.registers;
    TW_UNROLL
    for (int i = 0; i < tile.size; i += run) {
        Vector<T, run> elements;
        TW_UNROLL
        for (int j = 0; j < run; ++j) {
            elements.values[j] = tile.values[i + j];
        }
        body(i, registers.at(i), elements);
    }
}

/// Writes what lies inside the matrix, `run` elements at a time. With runs of one, any stride and alignment
/// will do; otherwise the rows must be contiguous, and start and end on whole runs.
template <int run, class T, Layout layout>
TW_DEVICE void store(const MatrixView& to, Coordinate origin, const Tile<T, layout>& tile) {
    const MatrixView rest = to.starting_at<T>(origin + tile.coordinate(0));
    // From one run to the next there are few different steps, so each address takes one addition.
    auto* address = static_cast<u8*>(rest.data);
    const i64 row_bytes = rest.row_stride * i64{sizeof(T)};
    const i64 column_bytes = (run > 1 ? 1 : rest.column_stride) * i64{sizeof(T)};
    Coordinate last{};
    for_each_run<run>(tile, [&](int /*index*/, Coordinate place, const Vector<T, run>& elements) {
        address += (place.row - last.row) * row_bytes + (place.column - last.column) * column_bytes;
        last = place;
        store_global_if(rest.contains(place), reinterpret_cast<Vector<T, run>*>(address), elements);
    });
}

/// Starts to copy `rows` × `columns` elements from contiguous rows that start and end on multiples of 16
/// bytes. What lies outside the matrix is not read, and arrives as zeros.
template <int rows, int columns, class T, int pitch>
TW_DEVICE void start_copy(SharedTile<T, pitch> to, const MatrixView& from, Coordinate origin) {
    constexpr int element = sizeof(T);
    constexpr int run = vector_bytes / element;
    constexpr Layout layout = coalesced_layout({rows, columns}, run, wave_size);
    if (lane_index() >= rows * columns / run) {
        return;
    }
    const MatrixView contiguous{from.data, from.row_stride, 1, from.rows, from.columns};
    const Coordinate first = layout.at(0, lane_index());
    const MatrixView rest = contiguous.starting_at<T>(origin + first);
    TW_UNROLL
    for (int i = 0; i < layout.registers.size(); i += run) {
        const Coordinate place = layout.registers.at(i);
        async_copy(to.at(first + place), rest.at<const T>(place), rest.contains(place) ? vector_bytes : 0);
    }
}

} // namespace tilework::kernel
