// A thread's blocks of queries and keys in the cache, and the scores between them.
#pragma once

#include <algorithm>

#include "backend/cpu/attention/task.hpp"
#include "tilework/kernel/attention/online_softmax.hpp"

namespace tilework::detail::cpu {

/// Rows in scratch memory, padded to whole cache lines.
template <class Real>
struct Sheet {
    Real* data;
    std::int64_t stride;

    Real* operator[](std::int64_t row) const { return data + row * stride; }
    [[nodiscard]] Rows from(std::int64_t row) const { return {(*this)[row], stride}; }
    [[nodiscard]] Matrix matrix(std::int64_t rows, std::int64_t columns) const {
        return {data, sizeof(Real) == sizeof(double) ? DType::f64 : DType::f32, rows, columns, stride, 1};
    }
};

/// The right operand of a product, packed or where it lies.
struct RightFactor {
    const MicroKernel* kernel = nullptr;
    Matrix matrix;
    std::int64_t panel_stride = 0;

    /// sums = a × its first `depth` rows and `columns` columns, plus the sums so far if it `adds`.
    void multiply(Rows a, std::int64_t rows, std::int64_t depth, std::int64_t columns, Rows sums,
                  bool adds) const {
        Strip strip{.rows = rows,
                    .a = a,
                    .b = matrix,
                    .panel_stride = panel_stride,
                    .partial = adds ? sums : Rows{},
                    .sums = sums,
                    .next_a = {}};
        strip.b.rows = depth;
        strip.b.columns = columns;
        kernel->multiply(strip);
    }
};

/// Null scratch only counts the bytes that are asked for.
template <class Real>
class AttentionBlocks {
public:
    AttentionBlocks(const AttentionSetting& setting, std::byte* scratch)
        : setting_(setting), problem_(setting.problem), arithmetic_(setting.arithmetic), scratch_(scratch),
          depth_(problem_.q.extents[column_axis]), width_(problem_.v.extents[column_axis]),
          strip_rows_(setting.packs
                          ? setting.multiplier.packed.rows
                          : std::min(setting.multiplier.dot.rows, setting.multiplier.streamed.rows)),
          queries_(sheet(setting.rows, depth_)), mask_(sheet(1, setting.keys)),
          key_panels_(panels(depth_, setting.keys)) {}

    [[nodiscard]] std::size_t bytes() const { return used_; }

protected:
    Sheet<Real> sheet(std::int64_t rows, std::int64_t columns) {
        // An odd number of lines spreads a column over the cache's sets.
        constexpr std::int64_t line = cache_line_bytes / sizeof(Real);
        const std::int64_t stride = (kernel::divide_up(columns, line) | 1) * line;
        Real* const data = scratch_ == nullptr ? nullptr : reinterpret_cast<Real*>(scratch_ + used_);
        used_ += static_cast<std::size_t>(rows * stride) * sizeof(Real);
        return {data, stride};
    }

    Real* panels(std::int64_t depth, std::int64_t columns) {
        return sheet(1, depth * kernel::round_up<std::int64_t>(columns, setting_.multiplier.packed.columns))
            .data;
    }

    RightFactor pack(const Matrix& matrix, Real* to) const {
        const MicroKernel& packed = setting_.multiplier.packed;
        const std::int64_t panel_stride = matrix.rows * packed.columns;
        if (matrix.rows > 0 && matrix.columns > 0) {
            setting_.multiplier.pack_panels({matrix}, to, panel_stride);
        }
        Matrix as_packed = matrix;
        as_packed.data = to;
        return {&packed, as_packed, panel_stride};
    }

    void start(const AttentionTask& task) {
        task_ = task;
        band_ = problem_.band.between(task.queries.length, task.keys.length);
    }

    /// Takes a block of rows, and scales their queries.
    void load_rows(std::int64_t first) {
        first_row_ = first;
        rows_ = std::min(setting_.rows, task_.end_row - first);
        for (std::int64_t row = 0; row < rows_; ++row) {
            load(row_of(problem_.q, row), queries_.from(row));
            scale(queries_[row], depth_, static_cast<Real>(problem_.scale));
        }
    }

    /// Calls `body` with each block of the keys in `range` that the rows see. None passes a page's end.
    template <class Body>
    void for_each_key_block(kernel::Interval range, Body body) {
        const kernel::Interval seen = band_.seen_by_any(positions(0, rows_), range);
        const auto page = static_cast<int>(problem_.k.extents[position_axis]);
        for (keys_.begin = seen.begin; keys_.begin < seen.end; keys_.begin = keys_.end) {
            keys_.end = std::min({keys_.begin + setting_.keys, seen.end, (keys_.begin / page + 1) * page});
            const Matrix keys = transposed(block_of(problem_.k));
            scorer_ = setting_.packs ? pack(keys, key_panels_) : RightFactor{&setting_.multiplier.dot, keys};
            body();
        }
    }

    /// Calls `body` with the first row and the height of each strip, and the keys of the block up to the last
    /// that it sees.
    template <class Body>
    void for_each_strip(Body body) const {
        for (std::int64_t row = 0; row < rows_; row += strip_rows_) {
            const std::int64_t height = std::min(strip_rows_, rows_ - row);
            const kernel::Interval seen = band_.seen_by_any(positions(row, height), keys_);
            body(row, height, seen.end > seen.begin ? seen.end - keys_.begin : 0);
        }
    }

    /// Writes a strip's masked scores, padded to whole vectors, from the first row of `to` on.
    void score(std::int64_t first, std::int64_t height, int count, Sheet<Real> to) const {
        constexpr Real hidden = -std::numeric_limits<Real>::infinity();
        scorer_.multiply(queries_.from(first), height, depth_, count, to.from(0), false);
        for (std::int64_t row = 0; row < height; ++row) {
            Real* const scores = to[row];
            if (problem_.mask) {
                apply_mask(*problem_.mask, first + row, scores, count);
            }
            const kernel::Interval seen = band_.seen_by_any(positions(first + row, 1), keys_);
            const int end = std::clamp(seen.end - keys_.begin, 0, count);
            std::fill(scores, scores + std::min(seen.begin - keys_.begin, end), hidden);
            std::fill(scores + end, scores + padded(count), hidden);
        }
    }

    /// Of a grid like q, for a row of the block.
    [[nodiscard]] Matrix row_of(const Grid& grid, std::int64_t row) const {
        const std::int64_t group = problem_.group();
        return rows_at(grid, task_.queries.batch, task_.key_head * group + (first_row_ + row) % group,
                       task_.queries.start + (first_row_ + row) / group, 1);
    }

    /// Of a grid like k.
    [[nodiscard]] Matrix block_of(const Grid& grid, kernel::Interval keys) const {
        const std::int64_t page = grid.extents[position_axis];
        const auto& table = problem_.page_table;
        return rows_at(
            grid, table ? integer_at(*table, keys.begin / page, task_.keys.batch) : task_.keys.batch,
            task_.key_head, table ? keys.begin % page : task_.keys.start + keys.begin, keys.end - keys.begin);
    }
    [[nodiscard]] Matrix block_of(const Grid& grid) const { return block_of(grid, keys_); }

    void load(const Matrix& from, Rows to) const {
        if (from.columns > 0) {
            arithmetic_.load(from, to);
        }
    }

    void store(Rows from, const Matrix& to) const {
        if (to.rows > 0 && to.columns > 0) {
            arithmetic_.store(from, to);
        }
    }

    static void scale(Real* values, std::int64_t count, Real factor) {
        std::transform(values, values + count, values, [factor](Real x) { return x * factor; });
    }

    [[nodiscard]] std::int64_t padded(std::int64_t count) const {
        return (count + arithmetic_.lanes - 1) & -std::int64_t{arithmetic_.lanes};
    }

    const AttentionSetting& setting_;
    const AttentionProblem& problem_;
    const Arithmetic& arithmetic_;
    std::byte* scratch_;
    std::size_t used_ = 0;
    /// The head sizes of q and of v.
    std::int64_t depth_;
    std::int64_t width_;
    std::int64_t strip_rows_;
    Sheet<Real> queries_;
    AttentionTask task_;
    /// Of the current blocks.
    std::int64_t rows_ = 0;
    kernel::Interval keys_ = {};

private:
    static Matrix rows_at(const Grid& grid, std::int64_t batch, std::int64_t head, std::int64_t position,
                          std::int64_t rows) {
        const auto& strides = grid.strides;
        const std::int64_t offset =
            batch * strides[batch_axis] + head * strides[head_axis] + position * strides[position_axis];
        return {static_cast<std::byte*>(grid.data) + offset * size_in_bytes(grid.dtype),
                grid.dtype,
                rows,
                grid.extents[column_axis],
                rows > 1 ? strides[position_axis] : 0,
                strides[column_axis]};
    }

    [[nodiscard]] kernel::Interval positions(std::int64_t first, std::int64_t count) const {
        const std::int64_t row = first_row_ + first;
        if (problem_.heads() == problem_.key_heads()) {
            return {static_cast<int>(row), static_cast<int>(row + count)};
        }
        return {static_cast<int>(row / problem_.group()),
                static_cast<int>((row + count - 1) / problem_.group() + 1)};
    }

    void apply_mask(const Grid& mask, std::int64_t row, Real* scores, int count) const {
        load(block(row_of(mask, row), 0, keys_.begin, 1, count), mask_.from(0));
        if (mask.dtype == DType::u8) {
            std::transform(scores, scores + count, mask_.data, scores, [](Real x, Real seen) {
                return seen != 0 ? x : -std::numeric_limits<Real>::infinity();
            });
        } else {
            arithmetic_.apply(Operation::add, scores, mask_.data, scores, padded(count));
        }
    }

    Sheet<Real> mask_;
    Real* key_panels_;
    kernel::Band band_;
    std::int64_t first_row_ = 0;
    RightFactor scorer_;
};

} // namespace tilework::detail::cpu
