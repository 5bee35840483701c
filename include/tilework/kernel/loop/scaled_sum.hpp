// The mainloops' hook for sums that are made in blocks of K: FP8's promotion to f32, and block scales.
#pragma once

#include "tilework/kernel/schedule/work.hpp"
#include "tilework/kernel/tile/tile.hpp"
#include "tilework/kernel/tile/view.hpp"

namespace tilework::kernel {

/// An operand's scales. They are `uniform` if all the rows or columns that a warp has of a tile lie in one
/// block; in a gated product, each half of them. Offsets within one matrix of them fit `Index`. If `lead` is
/// not 0, the factors of the block that far ahead are prefetched.
template <class T, bool is_uniform, class Index = int, int blocks_ahead = 0>
struct BlockScale {
    using Element = T;
    using Offset = Index;
    static constexpr bool uniform = is_uniform;
    static constexpr int lead = blocks_ahead;
};

using NoScale = BlockScale<void, true>;

/// A lane's factors along one axis of a warp's tile, for one block of K.
template <class Scale, Layout layout, Axis along, bool in_halves>
class ScaleLine {
public:
    static constexpr bool is_absent = is_same<typename Scale::Element, void>;
    using T = Choose<is_absent, f32, typename Scale::Element>;
    static constexpr int places = layout.registers.along(along).size();
    static constexpr int count = Scale::uniform ? (in_halves ? 2 : 1) : places;

    /// For the rows or columns from `first` on. The factors are not converted, so nothing waits for them yet.
    TW_DEVICE void load(const ScaleView& view, int batch, int first, int second_half, int k) {
        if constexpr (!is_absent) {
            using Offset = typename Scale::Offset;
            const T* matrix = static_cast<const T*>(view.values.layer<T>(batch).data);
            const auto row_stride = static_cast<Offset>(view.values.row_stride);
            const auto k_stride = static_cast<Offset>(view.values.column_stride);
            const T* column = matrix + view.block_of({0, k}).column * k_stride;
            TW_UNROLL
            for (int i = 0; i < count; ++i) {
                const Offset offset = view.block_of({first + position(i, second_half), 0}).row * row_stride;
                values_[i] = load_global(column + offset);
                if (i == 0 && Scale::lead > 0) {
                    prefetch_global(column + Scale::lead * view.values.column_stride + offset);
                }
            }
        }
    }

    /// The factor of one of the layout's registers.
    [[nodiscard]] TW_DEVICE f32 of_register(int index) const {
        constexpr auto place = places_along<layout.registers, along>();
        return is_absent ? 1 : to_f32(values_[place.values[index] / (places / count)]);
    }

private:
    /// From the warp's first row or column.
    static TW_DEVICE int position(int index, int second_half) {
        constexpr Digits registers = layout.registers.along(along);
        constexpr Digits lanes = layout.lanes;
        constexpr int half = in_halves ? places / 2 : places;
        const int place = index * (places / count);
        // Even a uniform factor is read at the lane's own place. Otherwise ptxas moves it to a uniform
        // register at once, and waits for the load to do so.
        const Coordinate at = registers.at(place % half) + lanes.at(lane_index());
        return (along == Axis::row ? at.row : at.column) + place / half * second_half;
    }

    T values_[count] = {};
};

/// A hook has `depth`, `fetch` and `add`. The mainloop multiplies at most `depth` of K at a time, and hands each
/// product, in one or more parts, to `add`. It may call `fetch` well before that, and for blocks past the end.
template <int hook_depth, class A = NoScale, class B = NoScale, bool gated = false>
class ScaledSum {
public:
    static constexpr int depth = hook_depth;

    TW_DEVICE ScaledSum(const Scales& scales, const Work& work)
        : scales_(scales), origin_(work.origin), batch_(work.batch) {}

    /// For the warp's `part` that starts at `corner` of the accumulator, and element `k` of K.
    template <Layout part>
    [[nodiscard]] TW_DEVICE auto fetch(Coordinate corner, int k) const {
        Factors<part> factors;
        factors.rows.load(scales_.a, batch_, origin_.row + corner.row, 0, k);
        factors.columns.load(scales_.b, batch_, origin_.column + corner.column / (gated ? 2 : 1), scales_.second_half, k);
        // Or the compiler moves the loads down to their use.
        keep_instruction_order();
        return factors;
    }

    template <class Product, Layout part, class Fetched>
    static TW_DEVICE void add(f32* sum, const Tile<Product, part>& product, const Fetched& factors) {
        TW_UNROLL
        for (int i = 0; i < product.size; ++i) {
            sum[i] += cast<f32>(product.values[i]) * (factors.rows.of_register(i) * factors.columns.of_register(i));
        }
    }

private:
    template <Layout part>
    struct Factors {
        ScaleLine<A, part, Axis::row, false> rows;
        ScaleLine<B, part, Axis::column, gated> columns;
    };

    /// A copy, so that what does not depend on K is worked out once.
    Scales scales_;
    Coordinate origin_;
    int batch_;
};

} // namespace tilework::kernel
