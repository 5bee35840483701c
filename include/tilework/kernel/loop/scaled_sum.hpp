// The mainloops' hook for sums that are made in blocks of K: FP8's promotion to f32, and block scales.
#pragma once

#include "tilework/kernel/schedule/work.hpp"
#include "tilework/kernel/tile/tile.hpp"
#include "tilework/kernel/tile/view.hpp"

namespace tilework::kernel {

/// An operand's scales. They are `uniform` if all the rows or columns that a warp has of a tile lie in one
/// block; in a gated product, each half of them.
template <class T, bool is_uniform>
struct BlockScale {
    using Element = T;
    static constexpr bool uniform = is_uniform;
};

using NoScale = BlockScale<void, true>;

/// A hook has these three members. The mainloop multiplies at most `depth` of K at a time, and hands each
/// product, in one or more parts, to `add`. It may call `fetch` well before that, and for blocks past the
/// end.
template <int hook_depth, class A = NoScale, class B = NoScale, bool gated = false>
class ScaledSum {
public:
    static constexpr int depth = hook_depth;

    TW_DEVICE ScaledSum(const Scales& scales, const Work& work) : scales_(scales), work_(work) {}

    /// For the warp's `part` that starts at `corner` of the accumulator, and element `k` of K. The factors
    /// are not converted yet, so nothing waits for their loads.
    template <Layout part>
    [[nodiscard]] TW_DEVICE auto fetch(Coordinate corner, int k) const {
        const Coordinate first = work_.origin + Coordinate{corner.row, corner.column / (gated ? 2 : 1)};
        return Factors<part>{load<Rows<part>>(scales_.a, first.row, k),
                             load<Columns<part>>(scales_.b, first.column, k)};
    }

    template <class Product, Layout part, class Fetched>
    static TW_DEVICE void add(f32* sum, const Tile<Product, part>& product, const Fetched& factors) {
        TW_UNROLL
        for (int i = 0; i < product.size; ++i) {
            sum[i] +=
                cast<f32>(product.values[i]) * (factors.rows.of_register(i) * factors.columns.of_register(i));
        }
    }

private:
    /// A lane's factors along one axis.
    template <class Scale, Layout layout, Axis along, bool in_halves>
    struct Line {
        static constexpr bool is_absent = is_same<typename Scale::Element, void>;
        using Element = Choose<is_absent, f32, typename Scale::Element>;
        static constexpr int places = layout.registers.along(along).size();
        static constexpr int count = Scale::uniform ? (in_halves ? 2 : 1) : places;

        Element values[count];

        /// From the warp's first row or column.
        static TW_DEVICE int position(int index, int second_half) {
            constexpr Digits registers = layout.registers.along(along);
            constexpr Digits lanes = layout.lanes.along(along);
            constexpr Digits all_lanes = layout.lanes;
            constexpr int half = in_halves ? places / 2 : places;
            const int place = index * (places / count);
            const Coordinate at = registers.at(place % half) +
                                  lanes.at(Scale::uniform ? 0 : all_lanes.index_along(along, lane_index()));
            return at.row + at.column + place / half * second_half;
        }

        [[nodiscard]] TW_DEVICE f32 of_register(int index) const {
            constexpr Digits registers = layout.registers;
            return is_absent ? 1 : to_f32(values[registers.index_along(along, index) / (places / count)]);
        }
    };

    template <Layout part>
    using Rows = Line<A, part, Axis::row, false>;
    template <Layout part>
    using Columns = Line<B, part, Axis::column, gated>;

    template <Layout part>
    struct Factors {
        Rows<part> rows;
        Columns<part> columns;
    };

    template <class Loaded>
    [[nodiscard]] TW_DEVICE Loaded load(const ScaleView& view, int first, int k) const {
        using T = typename Loaded::Element;
        Loaded line{};
        if constexpr (!Loaded::is_absent) {
            const MatrixView values = view.values.layer<T>(work_.batch);
            TW_UNROLL
            for (int i = 0; i < Loaded::count; ++i) {
                const int position = first + Loaded::position(i, scales_.second_half);
                line.values[i] = load_global(values.at<const T>(view.block_of({position, k})));
            }
        }
        return line;
    }

    const Scales& scales_;
    const Work& work_;
};

} // namespace tilework::kernel
