// The micro-kernel of depthwise convolutions, in which each lane works for another group.
#pragma once

#include "backend/cpu/micro/vector.hpp"

namespace tilework::detail::cpu {

template <class Isa, class T>
void apply_stencil(const Stencil& stencil) {
    const std::int64_t width = stencil.width;
    const std::int64_t* const terms = stencil.term_offsets;
    const std::int64_t count = stencil.terms;
    for (std::int64_t first = 0; first < stencil.rows; first += stencil_rows) {
        const T* starts[stencil_rows];
        TW_UNROLL
        for (int row = 0; row < stencil_rows; ++row) {
            starts[row] = static_cast<const T*>(stencil.inputs) + stencil.row_offsets[first + row];
        }
        for (std::int64_t lane = 0; lane < width; lane += lanes<Isa, T>) {
            Vector<Isa, T> sums[stencil_rows] = {};
            const T* const weights = static_cast<const T*>(stencil.weights) + lane;
            TW_NO_UNROLL
            for (std::int64_t term = 0; term < count; ++term) {
                const auto weight = load<Isa, T>(weights + term * width);
                const std::int64_t offset = terms[term] + lane;
                TW_UNROLL
                for (int row = 0; row < stencil_rows; ++row) {
                    sums[row] = Isa::multiply_add(load<Isa, T>(starts[row] + offset), weight, sums[row]);
                }
            }
            T* const to = static_cast<T*>(stencil.sums) + first * width + lane;
            TW_UNROLL
            for (int row = 0; row < stencil_rows; ++row) {
                store(to + row * width, sums[row]);
            }
        }
    }
}

} // namespace tilework::detail::cpu
