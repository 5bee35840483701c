// Packs and unpacks matrices and grids on their way to and from a device.
#include "backend/mirror.hpp"

#include <cstdlib>
#include <cstring>
#include <vector>

namespace tilework::detail {
namespace {

bool runs_down_columns(const Matrix& matrix) {
    return matrix.row_stride != 0 &&
           (matrix.column_stride == 0 || std::abs(matrix.row_stride) < std::abs(matrix.column_stride));
}

/// Copies `count` elements that lie side by side. Of 4-bit ones the first is in the low half of its byte in
/// `from`, and a byte of `to` is written from its low half up.
void copy_run(const Matrix& to, std::int64_t to_offset, const Matrix& from, std::int64_t from_offset,
              std::int64_t count) {
    const std::byte* source = static_cast<std::byte*>(from.data) + bytes_of(from.dtype, from_offset);
    if (size_in_bits(to.dtype) < 8 && to_offset % 2 != 0) {
        std::byte& pair = static_cast<std::byte*>(to.data)[to_offset / 2];
        pair = (pair & std::byte{0x0f}) | (*source << 4U);
        return;
    }
    std::memcpy(static_cast<std::byte*>(to.data) + bytes_of(to.dtype, to_offset), source,
                static_cast<std::size_t>(bytes_of(to.dtype, count)));
}

/// Both are in host memory, with one shape, type and set of broadcast axes.
void copy_elements(Matrix to, Matrix from) {
    if (runs_down_columns(from)) {
        to = transposed(to);
        from = transposed(from);
    }
    const std::int64_t batches = from.batch_stride == 0 ? 1 : from.batches;
    const std::int64_t rows = from.row_stride == 0 ? 1 : from.rows;
    const std::int64_t columns = from.column_stride == 0 ? 1 : from.columns;
    const std::int64_t run = from.column_stride == 1 && to.column_stride == 1 ? columns : 1;
    for (std::int64_t batch = 0; batch < batches; ++batch) {
        for (std::int64_t row = 0; row < rows; ++row) {
            for (std::int64_t column = 0; column < columns; column += run) {
                const auto offset = [&](const Matrix& matrix) {
                    return batch * matrix.batch_stride + row * matrix.row_stride +
                           column * matrix.column_stride;
                };
                copy_run(to, offset(to), from, offset(from), run);
            }
        }
    }
}

void copy_elements(const Grid& to, const Grid& from, std::size_t axis = 0) {
    if (axis < Grid::depth) {
        for (std::int64_t index = 0; index < (from.strides[axis] == 0 ? 1 : from.extents[axis]); ++index) {
            copy_elements(slice(to, axis, index, 1), slice(from, axis, index, 1), axis + 1);
        }
        return;
    }
    const auto points = [](const Grid& grid) {
        using enum Grid::Axis;
        return Matrix{grid.data,           grid.dtype,           grid.extents[height],
                      grid.extents[width], grid.strides[height], grid.strides[width],
                      grid.extents[depth], grid.strides[depth]};
    };
    copy_elements(points(to), points(from));
}

} // namespace

Matrix packed(const Matrix& matrix, void* data) {
    const bool flip = runs_down_columns(matrix);
    Matrix dense = flip ? transposed(matrix) : matrix;
    dense.data = data;
    std::int64_t pitch = dense.column_stride == 0 ? 1 : dense.columns;
    // Rows of 4-bit elements start on a byte.
    pitch += size_in_bits(matrix.dtype) < 8 ? pitch % 2 : 0;
    dense.batch_stride = dense.batch_stride == 0 ? 0 : pitch * (dense.row_stride == 0 ? 1 : dense.rows);
    dense.row_stride = dense.row_stride == 0 ? 0 : pitch;
    dense.column_stride = dense.column_stride == 0 ? 0 : 1;
    return flip ? transposed(dense) : dense;
}

template <class View>
void MirrorOf<View>::upload(Stream stream) const {
    if (needs_no_packing()) {
        buffer_.upload(host_.data, buffer_.size(), 0, stream);
        return;
    }
    std::vector<std::byte> dense(buffer_.size());
    copy_elements(packed(host_, dense.data()), host_);
    buffer_.upload(dense.data(), dense.size(), 0, stream);
}

template <class View>
void MirrorOf<View>::download(Stream stream) const {
    if (needs_no_packing()) {
        buffer_.download(host_.data, buffer_.size(), 0, stream);
        return;
    }
    std::vector<std::byte> dense(buffer_.size());
    buffer_.download(dense.data(), dense.size(), 0, stream);
    copy_elements(host_, packed(host_, dense.data()));
}

template class MirrorOf<Matrix>;
template class MirrorOf<Grid>;

} // namespace tilework::detail
