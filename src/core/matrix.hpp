// The two-dimensional view that kernels work on, and the overlap tests between such views.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tilework/dtype.hpp"

namespace tilework::detail {

/// A matrix, or a batch of them. Strides count elements and may be negative. An axis that is broadcast, or
/// has one element, has stride 0. 4-bit elements fill the low half of a byte first; their strides are 1 or
/// even, and a part of such a matrix must start on a byte.
struct Matrix {
    void* data = nullptr;
    DType dtype = DType::f32;
    std::int64_t rows = 0;
    std::int64_t columns = 0;
    std::int64_t row_stride = 0;
    std::int64_t column_stride = 0;
    std::int64_t batches = 1;
    std::int64_t batch_stride = 0;

    friend bool operator==(const Matrix&, const Matrix&) = default;
};

/// The bytes from a matrix's lowest element to the end of its highest. `offset` counts from `data`.
struct Span {
    std::int64_t offset = 0;
    std::int64_t bytes = 0;
};

Matrix transposed(const Matrix& matrix);

/// The part that starts at (row, column) and has at most `rows` × `columns` elements.
Matrix block(const Matrix& matrix, std::int64_t row, std::int64_t column, std::int64_t rows,
             std::int64_t columns);

/// The matrices of a batch from `first` on, at most `count` of them.
Matrix batch_range(const Matrix& matrix, std::int64_t first, std::int64_t count = 1);

/// The bytes that `elements` take, with a last half byte counted whole.
std::int64_t bytes_of(DType dtype, std::int64_t elements);

/// A tensor that is only planned for may have null data, and arithmetic on a null pointer is undefined.
inline void* advanced(void* data, std::int64_t bytes) {
    return reinterpret_cast<void*>(reinterpret_cast<std::intptr_t>(data) + bytes);
}

Span span(const Matrix& matrix);

/// Whether two elements of the matrix have one address.
bool overlaps_itself(const Matrix& matrix);

} // namespace tilework::detail
