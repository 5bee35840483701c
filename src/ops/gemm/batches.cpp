// Folds, merges and walks the batch axes of a GEMM call.
#include "ops/gemm/batches.hpp"

#include <algorithm>
#include <utility>

#include "ops/call.hpp"

namespace tilework::detail {
namespace {

/// Whether a step of `stride` carries on where the matrix's rows end.
bool continues_rows(const Matrix& matrix, std::int64_t stride) {
    return matrix.rows == 1 || stride == matrix.rows * matrix.row_stride;
}

bool can_fold(const Sink& sink, std::int64_t stride) {
    if (sink.kind == Sink::Kind::column_sums) {
        return stride == 0;
    }
    // Rows that share a sum can only be told so by a batch stride.
    return continues_rows(sink.matrix, stride) && (sink.kind != Sink::Kind::row_sums || stride != 0);
}

bool can_fold(const BlockScales& scales, std::int64_t m, std::int64_t stride) {
    if (m % scales.extent != 0) {
        // A block would straddle two matrices.
        return stride == 0 && scales.values.row_stride == 0;
    }
    return continues_rows(scales.values, stride);
}

bool can_fold_into_rows(const GemmProblem& problem, const BatchAxis& axis) {
    bool can = true;
    for_each_matrix(problem, [&](const Matrix& matrix, std::size_t index) {
        const std::int64_t stride = axis.strides[index];
        if (index == slot::b || index == slot::scale_b) {
            can = can && stride == 0;
        } else if (index >= slot::first_sink) {
            can = can && can_fold(problem.epilogue.sinks[index - slot::first_sink], stride);
        } else if (index != slot::scale_a) {
            can = can && continues_rows(matrix, stride);
        }
    });
    return can && (!problem.scale_a || can_fold(*problem.scale_a, problem.m(), axis.strides[slot::scale_a]));
}

/// Folds every axis along which b is shared and the other matrices' rows carry on.
void fold_into_rows(GemmProblem& problem, std::vector<BatchAxis>& axes) {
    const auto foldable = [&](const BatchAxis& axis) { return can_fold_into_rows(problem, axis); };
    for (auto axis = std::ranges::find_if(axes, foldable); axis != axes.end();
         axis = std::ranges::find_if(axes, foldable)) {
        for_each_matrix(problem, [&](Matrix& matrix, std::size_t index) {
            if (index != slot::b && index != slot::scale_b) {
                matrix.row_stride = matrix.rows == 1 ? axis->strides[index] : matrix.row_stride;
                matrix.rows *= axis->extent;
            }
        });
        if (auto& scales = problem.scale_a) {
            scales->values.rows = (problem.m() + scales->extent - 1) / scales->extent;
        }
        axes.erase(axis);
    }
}

/// Merges one pair of axes, if there is one whose outer carries on where its inner ends.
bool merge_two(std::vector<BatchAxis>& axes) {
    for (auto outer = axes.begin(); outer != axes.end(); ++outer) {
        for (BatchAxis& inner : axes) {
            const auto carries_on = [&](std::int64_t outer_stride, std::int64_t inner_stride) {
                return outer_stride == inner_stride * inner.extent;
            };
            if (&inner != &*outer && std::ranges::equal(outer->strides, inner.strides, carries_on)) {
                inner.extent *= outer->extent;
                axes.erase(outer);
                return true;
            }
        }
    }
    return false;
}

} // namespace

Matrix RepeatedProblem::place(std::size_t slot, const MatrixStack& stack) {
    for (int axis = 0; axis < stack.batch_strides.size(); ++axis) {
        axes[static_cast<std::size_t>(axis)].strides.at(slot) = stack.batch_strides[axis];
    }
    return stack.matrix;
}

void RepeatedProblem::transpose() {
    problem = transposed(std::move(problem));
    for (BatchAxis& axis : axes) {
        std::swap(axis.strides[slot::a], axis.strides[slot::b]);
        std::swap(axis.strides[slot::scale_a], axis.strides[slot::scale_b]);
    }
}

void RepeatedProblem::collapse() {
    std::erase_if(axes, [](const BatchAxis& axis) { return axis.extent == 1; });
    while (merge_two(axes)) {
    }
    fold_into_rows(problem, axes);
    // More columns would move the border between the halves of a gated product.
    if (!axes.empty() && !problem.gated) {
        transpose();
        fold_into_rows(problem, axes);
        transpose();
    }
}

void RepeatedProblem::batch_longest_axis() {
    const auto longest = std::ranges::max_element(axes, {}, &BatchAxis::extent);
    if (longest == axes.end()) {
        return;
    }
    for_each_matrix(problem, [&](Matrix& matrix, std::size_t index) {
        if (index != slot::ends) {
            matrix.batches = longest->extent;
            matrix.batch_stride = longest->strides[index];
        }
    });
    axes.erase(longest);
}

std::int64_t RepeatedProblem::repeats() const {
    std::int64_t count = 1;
    for (const BatchAxis& axis : axes) {
        count *= axis.extent;
    }
    return count;
}

GemmProblem RepeatedProblem::least_aligned() const {
    GemmProblem worst = problem;
    for_each_matrix(worst, [&](Matrix& matrix, std::size_t index) {
        std::int64_t steps = 0;
        for (const BatchAxis& axis : axes) {
            steps |= bytes_of(matrix.dtype, axis.strides[index]) & (alignment_that_counts - 1);
        }
        // With the lowest bit of any step set, the address is no better aligned than any repeat's.
        const auto address = reinterpret_cast<std::intptr_t>(matrix.data);
        matrix.data = advanced(matrix.data, steps & -steps & ~address);
    });
    return worst;
}

void RepeatedProblem::for_each_repeat(const std::function<void(const GemmProblem&)>& run) const {
    GemmProblem part = problem;
    for (std::int64_t repeat = 0; repeat < repeats(); ++repeat) {
        part = problem;
        std::int64_t rest = repeat;
        for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
            const std::int64_t position = rest % axis->extent;
            rest /= axis->extent;
            for_each_matrix(part, [&](Matrix& matrix, std::size_t index) {
                const std::int64_t stride = axis->strides[index];
                matrix.data = advanced(matrix.data, bytes_of(matrix.dtype, position * stride));
                if (index >= slot::first_sink && stride == 0 && position > 0) {
                    part.epilogue.sinks[index - slot::first_sink].continues = true;
                }
            });
        }
        run(part);
    }
}

} // namespace tilework::detail
