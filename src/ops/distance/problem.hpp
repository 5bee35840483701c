// A call for distances or neighbours, checked and reduced to matrices.
#pragma once

#include <cstdint>
#include <optional>

#include "core/matrix.hpp"
#include "tilework/distance.hpp"
#include "tilework/kernel/metric/formula.hpp"

namespace tilework::detail {

/// Query i may find row j if there is a bit or byte other than 0 at `first + i * row_stride + j *
/// column_stride`, counted in bits or bytes from `values.data`.
struct RowFilter {
    /// u8. It covers all that is read: M×N bytes with the strides below, or contiguous bytes for bits.
    Matrix values;
    bool in_bits = false;
    std::int64_t first = 0;
    std::int64_t row_stride = 0;
    std::int64_t column_stride = 1;
};

/// The distances from the rows of x (m×k) to those of y (n×k), or each x's nearest. Guarantees:
/// - x and y have one type of f16, bf16, f32, f64, i8 and u8. They may overlap.
/// - No matrix is a batch. Every pointer is aligned to its element, and outputs overlap nothing.
/// - The outputs are not empty. k may be 0, and in a search n too.
/// - `minkowski` has a finite p other than 1 and 2; those calls have become the metrics that they equal.
struct DistanceProblem {
    Matrix x;
    Matrix y;
    /// Without `indices` it is m×n, of `distance_dtype`, and its elements are closer along a row than along a
    /// column, unless the metric is not symmetric. With them it has their shape, and is f32 or f64.
    Matrix distances;
    /// i64, with a row for each x and a column for each neighbour. Neighbours are ranked by their distances
    /// in f64, before those are rounded.
    std::optional<Matrix> indices = std::nullopt;
    std::optional<RowFilter> filter = std::nullopt;
    Metric metric = Metric::euclidean;
    /// It may differ between the runs of one kernel, as long as `real` does not.
    double p = 2;
    /// `tf32x3` or `f32`.
    Precision precision = Precision::tf32x3;
    /// Where the matrices are.
    Device memory = {};

    [[nodiscard]] std::int64_t m() const { return x.rows; }
    [[nodiscard]] std::int64_t n() const { return y.rows; }
    [[nodiscard]] std::int64_t k() const { return x.columns; }
    /// How many each query wants; 0 for pairwise distances.
    [[nodiscard]] std::int64_t neighbours() const { return indices ? indices->columns : 0; }

    [[nodiscard]] kernel::Formula formula() const;

    /// What totals are made in: f64 for f64 and for powers that would soon leave f32's range, and else f32.
    [[nodiscard]] DType real() const;

    /// The relative error that the product form may leave in the square of a Euclidean distance, or in an
    /// angular one. An entry for which that cannot be shown is computed again, directly.
    [[nodiscard]] double tolerance() const;
};

/// The distances from `rows` rows of x, starting at `row`, to `columns` rows of y, starting at `column`; as
/// many as there are. A search keeps all columns of its outputs, and counts its indices from `column`.
DistanceProblem part_of(DistanceProblem problem, std::int64_t row, std::int64_t column, std::int64_t rows,
                        std::int64_t columns);

} // namespace tilework::detail
