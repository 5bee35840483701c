// The mainloops' hook for sums that are made in blocks of K: FP8's promotion to f32, and block scales.
#pragma once

#include "tilework/kernel/epilogue/resources.hpp"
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

/// A lane's factors along one axis of a warp's tile, for one block of K. If it needs many, each is loaded by
/// one lane only, and the lanes exchange them at their use.
template <class Scale, Layout layout, Axis along, bool in_halves>
class ScaleLine {
    static constexpr bool is_absent = is_same<typename Scale::Element, void>;
    using T = Choose<is_absent, f32, typename Scale::Element>;
    /// How many of the tile's rows or columns a lane has.
    static constexpr int places = layout.registers.along(along).size();
    static constexpr int extent = layout.shape().along(along);

    static constexpr bool
        shares = !Scale::uniform &&
                 places > most_own_factors&& layout.lanes.at(wave_size - 1).along(along) < wave_size;
    static constexpr int count = Scale::uniform ? (in_halves ? 2 : 1)
                                 : shares       ? divide_up(extent, wave_size)
                                                : places;

public:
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
                // Even a uniform factor is read at the lane's own place. Otherwise ptxas moves it to a
                // uniform register at once, and waits for the load to do so.
                const int at =
                    shares ? i * wave_size + lane_index() : of_place(i * (places / count)) + of_lane();
                const int skip = in_halves && at >= extent / 2 ? second_half - extent / 2 : 0;
                const Offset offset = view.block_of({first + at + skip, 0}).row * row_stride;
                values_[i] = load_global(column + offset);
                if (i == 0 && Scale::lead > 0) {
                    prefetch_global(column + Scale::lead * view.values.column_stride + offset);
                }
            }
        }
    }

    /// The factor for each of the lane's places.
    [[nodiscard]] TW_DEVICE auto spread() const {
        Array<f32, places> factors;
        TW_UNROLL
        for (int place = 0; place < places; ++place) {
            if constexpr (shares) {
                const int source = of_place(place) % wave_size + of_lane();
                const f32 held = to_f32(values_[of_place(place) / wave_size]);
                factors.values[place] =
                    bit_cast<f32>(exchange_word(bit_cast<u32>(held), source ^ lane_index()));
            } else {
                factors.values[place] = is_absent ? 1 : to_f32(values_[place / (places / count)]);
            }
        }
        return factors;
    }

private:
    /// The two parts of a row or column's distance from the warp's first.
    static TW_DEVICE int of_place(int place) {
        constexpr Digits registers = layout.registers.along(along);
        return registers.at(place).along(along);
    }

    static TW_DEVICE int of_lane() {
        constexpr Digits lanes = layout.lanes;
        return lanes.at(lane_index()).along(along);
    }

    T values_[count] = {};
};

/// A hook has `depth`, `fetch` and `add`. The mainloop multiplies at most `depth` of K at a time, and hands
/// each product, in one or more parts, to `add`. It may call `fetch` well before that, and for blocks past
/// the end.
template <int hook_depth, class A = NoScale, class B = NoScale, bool gated = false, Axis pairs = Axis::column>
class ScaledSum {
public:
    static constexpr int depth = hook_depth;

    TW_DEVICE ScaledSum(const Scales& scales, const Work& work)
        : scales_(scales), origin_(work.origin), batch_(work.batch) {}

    /// For the warp's `part` that starts at `corner` of the accumulator, and element `k` of K.
    template <Layout part>
    [[nodiscard]] TW_DEVICE auto fetch(Coordinate corner, int k) const {
        Factors<part> factors;
        const Coordinate first = origin_ + (gated ? corner.halved(pairs) : corner);
        factors.rows.load(scales_.a, batch_, first.row, scales_.second_half, k);
        factors.columns.load(scales_.b, batch_, first.column, scales_.second_half, k);
        // Or the compiler moves the loads down to their use.
        keep_instruction_order();
        return factors;
    }

    template <class Product, Layout part, class Fetched>
    static TW_DEVICE void add(f32* sum, const Tile<Product, part>& product, const Fetched& factors) {
        constexpr auto row_of = places_along<part.registers, Axis::row>();
        constexpr auto column_of = places_along<part.registers, Axis::column>();
        const auto rows = factors.rows.spread();
        const auto columns = factors.columns.spread();
        TW_UNROLL
        for (int i = 0; i < product.size; ++i) {
            sum[i] += cast<f32>(product.values[i]) *
                      (rows.values[row_of.values[i]] * columns.values[column_of.values[i]]);
        }
    }

private:
    template <Layout part>
    struct Factors {
        ScaleLine<A, part, Axis::row, gated && pairs == Axis::row> rows;
        ScaleLine<B, part, Axis::column, gated && pairs == Axis::column> columns;
    };

    /// A copy, so that what does not depend on K is worked out once.
    Scales scales_;
    Coordinate origin_;
    int batch_;
};

} // namespace tilework::kernel
