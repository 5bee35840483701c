// A or B as the packing routines see it: elements that may start inside a byte, and their block scales.
#pragma once

#include <cstdint>

#include "core/matrix.hpp"

namespace tilework::detail::cpu {

/// Element (i, j) is multiplied by `values((row + i) >> row_shift, (column + j) >> column_shift)`.
struct Scales {
    /// Without data, there are no scales.
    Matrix values;
    int row_shift = 0;
    int column_shift = 0;
    std::int64_t row = 0;
    std::int64_t column = 0;
};

class Gatherer;

/// For a factor whose elements lie nowhere as a matrix: what collects them, and where in its whole this
/// starts.
struct Gathered {
    const Gatherer* by = nullptr;
    std::int64_t batch = 0;
    std::int64_t row = 0;
    std::int64_t column = 0;
};

struct Factor {
    Matrix matrix;
    /// The elements before the first in the byte at `matrix.data`: 1 for the high half of a byte, else 0.
    int skipped = 0;
    Scales scales = {};
    /// With a gatherer the matrix is only a shape, whose stride is 1 along the gatherer's lines and else 0.
    Gathered gathered = {};

    [[nodiscard]] bool is_gathered() const { return gathered.by != nullptr; }
};

Factor transposed(const Factor& factor);

/// The part that starts at (row, column) and has at most `rows` × `columns` elements.
Factor block(const Factor& factor, std::int64_t row, std::int64_t column, std::int64_t rows,
             std::int64_t columns);

Factor one_of_batch(const Factor& factor, std::int64_t index);

} // namespace tilework::detail::cpu
