// The sinks that reduce. Each warp leaves partial results, which ops/reduce_partials.hpp combines in order.
//
// Their argument has the output's extents, and the address and strides of the partial results.
#pragma once

#include "tilework/kernel/isa/arithmetic.hpp"
#include "tilework/kernel/schedule/work.hpp"
#include "tilework/kernel/tile/tile.hpp"
#include "tilework/kernel/tile/view.hpp"

namespace tilework::kernel {

struct Plus {
    template <class T>
    TW_DEVICE T operator()(T x, T y) const {
        if constexpr (is_same<T, i32>) {
            return static_cast<i32>(static_cast<u32>(x) + static_cast<u32>(y));
        } else {
            return x + y;
        }
    }
};

struct Larger {
    template <class T>
    TW_DEVICE T operator()(T x, T y) const {
        return isa::maximum(x, y);
    }
};

/// The piece with zeros for what lies outside the output.
template <class Real, Layout layout>
TW_DEVICE Tile<Real, layout> masked(Tile<Real, layout> values, Coordinate origin, const MatrixView& output) {
    constexpr Coordinate shape = layout.shape();
    if (!output.contains(origin + Coordinate{shape.row - 1, shape.column - 1})) {
        TW_UNROLL
        for (int i = 0; i < values.size; ++i) {
            values.values[i] = output.contains(origin + values.coordinate(i)) ? values.values[i] : 0;
        }
    }
    return values;
}

/// The largest magnitude. The partial results have a row for each block and a column for each of its warps.
template <class Real>
class Amax {
public:
    using Arguments = MatrixView;
    static constexpr int shared_bytes = 0;

    TW_DEVICE Amax(const MatrixView& partials, SharedAddress /*shared*/) : partials_(partials) {}

    template <Layout layout>
    TW_DEVICE void tile(const Tile<Real, layout>& values, Coordinate origin, const Work& work) {
        const Tile<Real, layout> inside = masked(values, origin, partials_.up_to(work.end));
        TW_UNROLL
        for (const Real value : inside.values) {
            largest_ = Larger{}(largest_, isa::magnitude(value));
        }
    }

    TW_DEVICE void end() const {
        const Real of_warp = across_lanes<wave_size - 1>(largest_, Larger{});
        if (lane_index() == 0) {
            store_global(partials_.at<Real>({block_index(), thread_index() / wave_size}), of_warp);
        }
    }

private:
    const MatrixView& partials_;
    Real largest_ = 0;
};

/// One sum for each row or column, as `kept` says. The partial results have the output's layers, each with
/// one column for each column of pieces, or one row for each row of them.
template <class Real, Axis kept>
class LineSums {
public:
    using Arguments = MatrixView;
    static constexpr int shared_bytes = 0;

    TW_DEVICE LineSums(const MatrixView& partials, SharedAddress /*shared*/) : partials_(partials) {}

    template <Layout layout>
    TW_DEVICE void tile(const Tile<Real, layout>& values, Coordinate origin, const Work& work) const {
        constexpr Digits lines = layout.registers.along(kept);
        constexpr auto line_of = places_along<layout.registers, kept>();
        constexpr Coordinate shape = layout.shape();
        constexpr int lanes_of_a_line = layout.lanes.bits_along(kept == Axis::row ? Axis::column : Axis::row);
        const Tile<Real, layout> inside = masked(values, origin, partials_);
        Real sums[lines.size()] = {};
        TW_UNROLL
        for (int i = 0; i < inside.size; ++i) {
            sums[line_of.values[i]] += inside.values[i];
        }
        const MatrixView layer = partials_.layer<Real>(work.layer);
        TW_UNROLL
        for (int i = 0; i < lines.size(); ++i) {
            const Real sum = across_lanes<lanes_of_a_line>(sums[i], Plus{});
            const Coordinate first = origin + values.coordinate(0) + lines.at(i);
            if ((lane_index() & lanes_of_a_line) == 0 && layer.contains(first)) {
                store_global(layer.at<Real>(kept == Axis::row
                                                ? Coordinate{first.row, first.column / shape.column}
                                                : Coordinate{first.row / shape.row, first.column}),
                             sum);
            }
        }
    }

    TW_DEVICE void end() const {}

private:
    const MatrixView& partials_;
};

} // namespace tilework::kernel
