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

struct Factor {
    Matrix matrix;
    /// The elements before the first in the byte at `matrix.data`: 1 for the high half of a byte, else 0.
    int skipped = 0;
    Scales scales = {};
};

Factor transposed(const Factor& factor);

/// The part that starts at (row, column) and has at most `rows` × `columns` elements.
Factor block(const Factor& factor, std::int64_t row, std::int64_t column, std::int64_t rows,
             std::int64_t columns);

Factor one_of_batch(const Factor& factor, std::int64_t index);

} // namespace tilework::detail::cpu
