// A strided matrix in global memory, as kernels take it.
#pragma once

#include "tilework/kernel/tile/layout.hpp"

namespace tilework::kernel {

/// The axis of an operand that is contiguous: K, or else M for A and N for B.
enum class Major : u8 { k, mn };

/// From a place along M or N and along K to a row and a column as they are stored, or back.
template <Major major>
TW_INLINE constexpr Coordinate as_stored(Coordinate place) {
    return major == Major::mn ? Coordinate{place.column, place.row} : place;
}

/// The most that one lane loads at once.
inline constexpr int vector_bytes = 16;

/// Coordinates have 32 bits, so the host cuts larger matrices into slabs. Offsets have 64.
struct MatrixView {
    void* data;
    i64 row_stride;
    i64 column_stride;
    int rows;
    int columns;
    /// To the next matrix of a batch.
    i64 layer_stride = 0;

    template <class T>
    [[nodiscard]] TW_INLINE MatrixView layer(int index) const {
        return {static_cast<T*>(data) + index * layer_stride, row_stride, column_stride, rows, columns};
    }

    /// What lies above and left of `end`.
    [[nodiscard]] TW_INLINE MatrixView up_to(Coordinate end) const {
        return {data,        row_stride, column_stride, lesser(rows, end.row), lesser(columns, end.column),
                layer_stride};
    }

    template <class T>
    [[nodiscard]] TW_INLINE T* at(Coordinate place) const {
        return static_cast<T*>(data) + (place.row * row_stride + place.column * column_stride);
    }

    /// What lies below and right of `corner`. Its extents are not positive if that is outside.
    template <class T>
    [[nodiscard]] TW_INLINE MatrixView starting_at(Coordinate corner) const {
        return {at<T>(corner), row_stride, column_stride, rows - corner.row, columns - corner.column};
    }

    [[nodiscard]] TW_INLINE bool contains(Coordinate place) const {
        return place.row < rows && place.column < columns;
    }
};

/// Factors for the blocks of a matrix, whose extents are 2 to the power of `shifts`.
struct ScaleView {
    MatrixView values;
    Coordinate shifts;

    /// Of the matrix's element at `place`, or of the nearest one if that is outside.
    [[nodiscard]] TW_INLINE Coordinate block_of(Coordinate place) const {
        return {lesser(place.row >> shifts.row, values.rows - 1),
                lesser(place.column >> shifts.column, values.columns - 1)};
    }
};

/// A lane that needs more factors than this along one axis of a tile gets them from the other lanes.
inline constexpr int most_own_factors = 4;

/// Of A, and of B transposed.
struct Scales {
    ScaleView a;
    ScaleView b;
    /// In a gated product, where the second half of the gated operand starts.
    int second_half;
};

} // namespace tilework::kernel
