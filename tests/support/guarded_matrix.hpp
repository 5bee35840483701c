// A matrix, or a batch of them, in device memory with NaN all around, so that stray reads spoil results and
// stray writes show.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <ostream>
#include <vector>

#include <gtest/gtest.h>

#include "tilework/tensor.hpp"

namespace tilework::test {

/// How a matrix lies in its buffer. A line is a row, or a column if `column_major`.
struct Placement {
    bool column_major = false;
    /// Rounds the distance between lines up to 16 bytes.
    bool aligned_pitch = true;
    /// Elements added to the distance between lines, after any rounding.
    int padding = 0;
    /// Elements between a 256-byte boundary and the lowest element.
    int offset = 0;
    /// The stride along a line; it may be 0 or negative.
    int step = 1;
    /// 1, -1 for lines in reverse order, or 0 for one line repeated.
    int line_step = 1;
    /// Elements added to the stride of each batch axis. With any, no two of the axes fold into one.
    int batch_padding = 0;
    /// 1, or -1 for matrices in reverse order.
    int batch_step = 1;
    /// The matrices of the last batch axis take turns with their lines, as the heads of attention do.
    bool interleaved = false;
};

std::ostream& operator<<(std::ostream& out, const Placement& placement);

/// An element's value from its row and column. It is called in row-major order. In a batch, here and
/// below, the rows are numbered on from one matrix to the next.
using Fill = std::function<double(std::int64_t, std::int64_t)>;

Fill all(double value);

class GuardedMatrix {
public:
    /// A copy of the whole buffer, guards included.
    using Image = std::vector<unsigned char>;

    /// Without `fill` it is an output: the elements start as NaN too, one that no input holds. In a type
    /// that has no such NaN, both are some number other than 0.
    GuardedMatrix(Device device, DType dtype, std::int64_t rows, std::int64_t columns,
                  const Fill& fill = nullptr, const Placement& placement = {}, const Dimensions& batch = {});

    [[nodiscard]] Tensor tensor() const;
    /// The first row of each matrix, without the axis of the rows.
    [[nodiscard]] Tensor vector() const;
    /// The first element as a tensor of rank 0.
    [[nodiscard]] Tensor scalar() const;

    /// Of all the matrices together.
    [[nodiscard]] std::int64_t rows() const { return rows_ * std::ssize(matrix_offsets_); }
    [[nodiscard]] std::int64_t columns() const { return columns_; }
    /// The row that starts the matrix which, by broadcasting, serves matrix `index` of `batch`.
    [[nodiscard]] std::int64_t first_row(const Dimensions& batch, std::int64_t index) const;

    [[nodiscard]] double at(const Image& image, std::int64_t row, std::int64_t column) const;
    [[nodiscard]] double initial(std::int64_t row, std::int64_t column) const {
        return at(initial_, row, column);
    }
    [[nodiscard]] Image download(Stream stream = nullptr) const;
    /// What the device holds now, in row-major order.
    [[nodiscard]] std::vector<double> values() const;

    /// Changes the elements on the device alone.
    void overwrite(const Fill& fill) const;
    /// Puts back the first contents.
    void reset(Stream stream = nullptr) const;

    [[nodiscard]] testing::AssertionResult is_untouched() const;
    /// Whether every byte outside the elements is as it was.
    [[nodiscard]] testing::AssertionResult has_intact_guards(Image image) const;
    /// Whether the guards are intact and each element equals `expected`, rounded.
    [[nodiscard]] testing::AssertionResult holds(const Fill& expected) const;

private:
    /// Sets the strides and the origin, and gives the size of the buffer in elements.
    std::int64_t lay_out(const Placement& placement);
    [[nodiscard]] Tensor view(const Dimensions& shape, const Dimensions& strides) const;
    [[nodiscard]] std::int64_t offset_of(std::int64_t row, std::int64_t column) const;
    [[nodiscard]] std::uint64_t read(const Image& image, std::int64_t offset) const;
    void write(Image& image, std::int64_t offset, std::uint64_t bits) const;
    void write(Image& image, const Fill& fill) const;
    [[nodiscard]] testing::AssertionResult is_initial(const Image& image, const char* part) const;

    DType dtype_;
    std::int64_t element_bits_;
    Dimensions batch_;
    Dimensions batch_strides_;
    std::int64_t rows_;
    std::int64_t columns_;
    std::int64_t row_stride_ = 0;
    std::int64_t column_stride_ = 0;
    /// Elements from the buffer's start to element (0, 0).
    std::int64_t origin_ = 0;
    /// Elements from there to the start of each matrix.
    std::vector<std::int64_t> matrix_offsets_ = {0};
    Image initial_;
    Buffer buffer_;
};

} // namespace tilework::test
