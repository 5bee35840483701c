// The micro-kernel of direct convolutions, in which each lane works for another group or pixel.
#pragma once

#include "backend/cpu/micro/outer.hpp"

namespace tilework::detail::cpu {

/// All rows, for `Filters` filters from `filter` on.
template <class Isa, class T, int Height, int Filters>
[[gnu::noinline]] void apply_filters(const Stencil stencil, std::int64_t filter) {
    const std::int64_t width = stencil.width;
    for (std::int64_t first = 0; first < stencil.rows; first += Height) {
        for (std::int64_t lane = 0; lane < width; lane += lanes<Isa, T>) {
            const T* starts[Height];
            TW_UNROLL
            for (int row = 0; row < Height; ++row) {
                starts[row] = static_cast<const T*>(stencil.inputs) + stencil.row_offsets[first + row] + lane;
            }
            const T* weights =
                static_cast<const T*>(stencil.weights) + filter * stencil.weights_stride + lane;
            RegisterTile<Isa, T, Height, Filters> tile{};
            TW_NO_UNROLL
            for (const std::int64_t* term = stencil.term_offsets;
                 term != stencil.term_offsets + stencil.terms; ++term, weights += width) {
                Vector<Isa, T> inputs[Height];
                TW_UNROLL
                for (int column = 0; column < Filters; ++column) {
                    const auto weight = load<Isa, T>(weights + column * stencil.weights_stride);
                    TW_UNROLL
                    for (int row = 0; row < Height; ++row) {
                        inputs[row] = column == 0 ? load<Isa, T>(starts[row] + *term) : inputs[row];
                        tile.add(inputs[row], weight, tile.sums[row][column]);
                    }
                }
            }
            T* const to = static_cast<T*>(stencil.sums) + filter * stencil.sums_stride + first * width + lane;
            tile.for_each([&](auto& sum, int row, int offset) {
                store(to + offset / lanes<Isa, T> * stencil.sums_stride + row * width, sum);
            });
        }
    }
}

/// Filters share the loads of the inputs, up to four at a time.
template <class Isa, class T>
void apply_stencil(const Stencil& stencil) {
    for (std::int64_t filter = 0; filter < stencil.filters;) {
        const std::int64_t left = stencil.filters - filter;
        const std::int64_t count = left <= 4 ? left : left % 4 == 0 ? 4 : 3;
        with_count<4>(count, [&]<int Filters>() {
            apply_filters<Isa, T, Filters == 1 ? stencil_rows : 3, Filters>(stencil, filter);
        });
        filter += count;
    }
}

} // namespace tilework::detail::cpu
