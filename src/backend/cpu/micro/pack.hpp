// Copies a matrix of any strides into panels, converting each vector as it is loaded.
#pragma once

#include "backend/cpu/micro/vector.hpp"

namespace tilework::detail::cpu {

/// Pads rows to whole vectors with zeros. Each run of as many columns as the register tile has starts
/// `panel_stride` after the one before, so a `panel_stride` of that many gives a plain matrix.
template <class Isa, class T, class Input>
class Packer {
public:
    Packer(const Matrix& from, Rows to, std::int64_t panel_stride)
        : from_(from), to_(to), panel_stride_(panel_stride) {}

    [[gnu::noinline]] void run() const {
        if (from_.row_stride == 1 && from_.column_stride != 0 && from_.column_stride != 1) {
            // A square at a time, down the columns, which is the way that memory runs.
            const std::int64_t square_rows = from_.rows / width * width;
            for (std::int64_t column = 0; column < from_.columns; column += width) {
                transpose_columns(column, square_rows);
            }
            copy_rows(square_rows, from_.rows);
        } else {
            for (std::int64_t row = 0; row < from_.rows; row += rows_at_once) {
                copy_rows(row, lesser(row + rows_at_once, from_.rows));
            }
        }
    }

private:
    static constexpr int width = lanes<Isa, T>;
    static constexpr int panel_width = Isa::tile_vectors * width;
    /// Enough to write whole runs of a panel, and few enough for the hardware to follow each row.
    static constexpr int rows_at_once = 8;

    [[nodiscard]] const Input* source(std::int64_t row, std::int64_t column) const {
        return static_cast<const Input*>(from_.data) + row * from_.row_stride + column * from_.column_stride;
    }

    [[nodiscard]] T* target(std::int64_t row, std::int64_t column) const {
        return static_cast<T*>(to_.data) + column / panel_width * panel_stride_ + row * to_.stride +
               column % panel_width;
    }

    void copy_rows(std::int64_t first, std::int64_t end) const {
        const std::int64_t row_stride = from_.row_stride;
        const std::int64_t column_stride = from_.column_stride;
        const std::int64_t target_stride = to_.stride;
        for (std::int64_t column = 0; first < end && column < from_.columns; column += width) {
            const std::int64_t count = lesser<std::int64_t>(width, from_.columns - column);
            const Input* const from = source(first, column);
            T* const to = target(first, column);
            const auto copy_each_row = [&](auto read) {
                TW_NO_UNROLL
                for (std::int64_t row = 0; row < end - first; ++row) {
                    store(to + row * target_stride, read(from + row * row_stride));
                }
            };
            if (count == width && column_stride == 1) {
                copy_each_row([&](const Input* start) {
                    prefetch(start, rows_at_once * row_stride);
                    return load<Isa, T>(start);
                });
            } else if (count == width && column_stride == 0) {
                copy_each_row([](const Input* start) { return broadcast<Isa>(convert<T>(*start)); });
            } else {
                copy_each_row(
                    [&](const Input* start) { return gather<Isa, T>(start, column_stride, count); });
            }
        }
    }

    void transpose_columns(std::int64_t column, std::int64_t rows) const {
        const std::int64_t column_stride = from_.column_stride;
        const std::int64_t target_stride = to_.stride;
        const std::int64_t count = from_.columns - column;
        const Input* const from = source(0, column);
        T* const to = target(0, column);
        for (std::int64_t row = 0; row < rows; row += width) {
            Vector<Isa, T> square[width];
            TW_UNROLL
            for (int lane = 0; lane < width; ++lane) {
                const std::int64_t offset = row + lane * column_stride;
                square[lane] = lane < count ? load<Isa, T>(from + offset) : Vector<Isa, T>{};
                prefetch(from, offset + width * column_stride);
            }
            transpose<Isa, T>(square);
            TW_UNROLL
            for (int lane = 0; lane < width; ++lane) {
                store(to + (row + lane) * target_stride, square[lane]);
            }
        }
    }

    Matrix from_;
    Rows to_;
    std::int64_t panel_stride_;
};

} // namespace tilework::detail::cpu
