// Parts of matrices, and whether matrices share memory.
#include "core/matrix.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <utility>

namespace tilework::detail {
namespace {

/// Decides whether a sum of terms `stride × i`, each with 0 ≤ i ≤ last, can land in a range.
class OffsetSearch {
public:
    void add(std::int64_t stride, std::int64_t last) {
        if (stride == 0 || last == 0) {
            return;
        }
        // The slots are kept in descending order of stride, and equal strides share one.
        const auto slot =
            std::ranges::find_if(terms_, [&](const Term& term) { return term.stride <= stride; });
        if (slot->stride != stride) {
            std::shift_right(slot, terms_.end(), 1);
            *slot = {stride, 0};
        }
        slot->last += last;
    }

    /// Views built to make the search long are taken to overlap, which refuses the call.
    bool reaches(std::int64_t low, std::int64_t high, std::size_t index = 0) {
        if (index == terms_.size() || terms_[index].stride == 0) {
            return low <= 0 && high >= 0;
        }
        std::int64_t rest = 0;
        for (std::size_t later = index + 1; later < terms_.size(); ++later) {
            rest += terms_[later].stride * terms_[later].last;
        }
        const auto [stride, last] = terms_[index];
        for (std::int64_t i = std::max<std::int64_t>(0, (low - rest + stride - 1) / stride);
             i <= last && i * stride <= high; ++i) {
            if (--budget_ < 0 || reaches(low - i * stride, high - i * stride, index + 1)) {
                return true;
            }
        }
        return false;
    }

private:
    struct Term {
        std::int64_t stride = 0;
        std::int64_t last = 0;
    };

    std::array<Term, 4> terms_{};
    int budget_ = 1 << 24;
};

} // namespace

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
    part.data = static_cast<std::byte*>(matrix.data) + bytes_of(matrix.dtype, offset);
    part.rows = std::min(rows, matrix.rows - row);
    part.columns = std::min(columns, matrix.columns - column);
    return part;
}

Matrix batch_range(const Matrix& matrix, std::int64_t first, std::int64_t count) {
    Matrix part = matrix;
    part.data = static_cast<std::byte*>(matrix.data) + bytes_of(matrix.dtype, first * matrix.batch_stride);
    part.batches = std::min(count, matrix.batches - first);
    return part;
}

Span span(const Matrix& matrix) {
    if (matrix.rows == 0 || matrix.columns == 0) {
        return {};
    }
    const std::int64_t element = size_in_bytes(matrix.dtype);
    const std::int64_t down = (matrix.rows - 1) * matrix.row_stride * element;
    const std::int64_t across = (matrix.columns - 1) * matrix.column_stride * element;
    return {std::min<std::int64_t>(down, 0) + std::min<std::int64_t>(across, 0),
            std::abs(down) + std::abs(across) + element};
}

bool overlaps_itself(const Matrix& matrix) {
    if (matrix.rows == 0 || matrix.columns == 0) {
        return false;
    }
    const std::int64_t down = std::abs(matrix.row_stride);
    const std::int64_t across = std::abs(matrix.column_stride);
    if (down == 0 || across == 0) {
        return (down == 0 && matrix.rows > 1) || (across == 0 && matrix.columns > 1);
    }
    // The least i and j with i × down = j × across.
    const std::int64_t divisor = std::gcd(down, across);
    return across / divisor < matrix.rows && down / divisor < matrix.columns;
}

bool overlap(const Matrix& x, const Matrix& y) {
    const Span x_span = span(x);
    const Span y_span = span(y);
    const std::int64_t x_start = reinterpret_cast<std::intptr_t>(x.data) + x_span.offset;
    const std::int64_t y_start = reinterpret_cast<std::intptr_t>(y.data) + y_span.offset;
    if (x_span.bytes == 0 || y_span.bytes == 0 || x_start >= y_start + y_span.bytes ||
        y_start >= x_start + x_span.bytes) {
        return false;
    }
    // Counting x up from its first byte and y down from its last makes every term positive.
    OffsetSearch search;
    std::int64_t slack = 0;
    for (const Matrix& matrix : {x, y}) {
        const std::int64_t element = size_in_bytes(matrix.dtype);
        search.add(std::abs(matrix.row_stride) * element, matrix.rows - 1);
        search.add(std::abs(matrix.column_stride) * element, matrix.columns - 1);
        slack += element - 1;
    }
    const std::int64_t distance = y_start + y_span.bytes - 1 - x_start;
    return search.reaches(distance - slack, distance);
}

} // namespace tilework::detail
