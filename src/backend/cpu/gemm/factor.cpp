// Parts of factors.
#include "backend/cpu/gemm/factor.hpp"

#include <algorithm>

namespace tilework::detail::cpu {
namespace {

Factor moved(Factor factor, std::int64_t elements) {
    if (factor.is_gathered()) {
        return factor;
    }
    const std::int64_t bits = (factor.skipped + elements) * size_in_bits(factor.matrix.dtype);
    // A shift rounds down, which negative strides need.
    factor.matrix.data = advanced(factor.matrix.data, bits >> 3);
    factor.skipped = (bits & 7) == 0 ? 0 : 1;
    return factor;
}

} // namespace

Factor transposed(const Factor& factor) {
    const Scales& scales = factor.scales;
    const Gathered& gathered = factor.gathered;
    return {transposed(factor.matrix),
            factor.skipped,
            {transposed(scales.values), scales.column_shift, scales.row_shift, scales.column, scales.row},
            {gathered.by, gathered.batch, gathered.column, gathered.row}};
}

Factor block(const Factor& factor, std::int64_t row, std::int64_t column, std::int64_t rows,
             std::int64_t columns) {
    const Matrix& whole = factor.matrix;
    Factor part = moved(factor, row * whole.row_stride + column * whole.column_stride);
    part.matrix.rows = std::min(rows, whole.rows - row);
    part.matrix.columns = std::min(columns, whole.columns - column);
    part.scales.row += row;
    part.scales.column += column;
    part.gathered.row += row;
    part.gathered.column += column;
    return part;
}

Factor one_of_batch(const Factor& factor, std::int64_t index) {
    Factor one = moved(factor, index * factor.matrix.batch_stride);
    one.matrix.batches = 1;
    one.scales.values = batch_range(factor.scales.values, index);
    one.gathered.batch += index;
    return one;
}

} // namespace tilework::detail::cpu
