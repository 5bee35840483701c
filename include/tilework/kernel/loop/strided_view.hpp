// A matrix operand as the fragment mainloop sees it.
#pragma once

#include "tilework/kernel/loop/staged_copy.hpp"

namespace tilework::kernel {

/// `extent` rows of A or columns of B. The matrix holds T, and the instruction gets the same numbers as
/// `Multiplied`. A `gated` B has its columns in the order of `gated_column`.
template <class T, FragmentShape shape, int extent, Major major, bool gated = false,
          class Multiplied = UsualMultiplied<T, shape>>
class StridedView : public StagedCopy<T, shape, extent, major, Multiplied, bool> {
    using Copy = StagedCopy<T, shape, extent, major, Multiplied, bool>;

public:
    using Operand = MatrixView;
    static constexpr bool is_gated = gated;

    /// Of the tile that starts at `origin` along M or N.
    TW_DEVICE StridedView(const MatrixView& matrix, int origin, const Work& work) : Copy(matrix.data) {
        Coordinate extents = as_stored<major>({matrix.rows, matrix.columns});
        half_ = extents.row / 2;
        extents.column =
            lesser(extents.column, work.k_origin + lesser(work.k_extent, work.k_end * shape.depth));
        const Coordinate units = in_units(extents + as_stored<major>({0, per_unit - 1}));
        const MatrixView range{static_cast<T*>(matrix.data) + work.batch * (matrix.layer_stride / per_unit),
                               matrix.row_stride / per_unit, 1, units.row, units.column};
        const Coordinate start{origin, work.k_origin + work.k_begin * shape.depth};
        rest_ = range.starting_at<T>(in_units(start + in_matrix(Copy::own_corner())));
    }

    /// Starts to load the next block of K, with zeros for what lies outside the matrix or the work.
    TW_DEVICE void start(SharedAddress stage) {
        TW_UNROLL
        for (int i = 0; i < Copy::vectors; ++i) {
            const Coordinate place = in_units(in_matrix(Copy::place_of(i)));
            const bool inside = rest_.contains(place);
            Copy::start_vector(stage, i, rest_.at<const T>(place), inside);
        }
        rest_ = rest_.starting_at<T>(in_units({0, shape.depth}));
    }

private:
    static_assert(!gated || major == Major::k || shape.warp_tile().column / 2 % Copy::run == 0,
                  "make each half of a warp's columns whole vectors");

    /// The elements that share an address.
    static constexpr int per_unit = bits_of<T> == 4 ? 2 : 1;

    /// From a place along M or N and along K, to a row and a column of addresses.
    static TW_DEVICE Coordinate in_units(Coordinate place) {
        const Coordinate stored = as_stored<major>(place);
        return {stored.row, stored.column / per_unit};
    }

    /// From a place in the tile.
    [[nodiscard]] TW_DEVICE Coordinate in_matrix(Coordinate place) const {
        constexpr FragmentShape tile = shape;
        return {gated ? tile.gated_column(place.row, half_) : place.row, place.column};
    }

    /// Where the second half of a gated operand starts.
    int half_;
    /// From this thread's first vector of the next block on.
    MatrixView rest_;
};

} // namespace tilework::kernel
