// Parts of matrices, and the memory that they cover.
#include "core/matrix.hpp"

#include <algorithm>
#include <utility>

#include "core/footprint.hpp"

namespace tilework::detail {

Matrix transposed(const Matrix& matrix) {
    Matrix turned = matrix;
    std::swap(turned.rows, turned.columns);
    std::swap(turned.row_stride, turned.column_stride);
    return turned;
}

std::int64_t bytes_of(DType dtype, std::int64_t elements) {
    const int bits = size_in_bits(dtype);
    return bits < 8 ? (elements + 1) >> 1 : elements * (bits / 8);
}

Matrix block(const Matrix& matrix, std::int64_t row, std::int64_t column, std::int64_t rows,
             std::int64_t columns) {
    Matrix part = matrix;
    const std::int64_t offset = row * matrix.row_stride + column * matrix.column_stride;
    part.data = advanced(matrix.data, bytes_of(matrix.dtype, offset));
    part.rows = std::min(rows, matrix.rows - row);
    part.columns = std::min(columns, matrix.columns - column);
    return part;
}

Matrix batch_range(const Matrix& matrix, std::int64_t first, std::int64_t count) {
    Matrix part = matrix;
    part.data = advanced(matrix.data, bytes_of(matrix.dtype, first * matrix.batch_stride));
    part.batches = std::min(count, matrix.batches - first);
    return part;
}

Span span(const Matrix& matrix) {
    return Footprint(matrix).span();
}

bool overlaps_itself(const Matrix& matrix) {
    return Footprint(matrix).overlaps_itself();
}

} // namespace tilework::detail
