// The epilogue's interpreter.
#include "backend/cpu/gemm/epilogue.hpp"

#include <algorithm>

#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {
namespace {

/// Long enough to hide the dispatch of a step, and short enough that a handful of steps fit in 32 KiB.
constexpr std::int64_t chunk_bytes = 4096;
/// So that a strip of a vector micro-kernel is one row of chunks.
constexpr std::int64_t least_chunk_rows = 6;

Matrix part_at(const Matrix& matrix, Position start, const Matrix& like) {
    return block(batch_range(matrix, start.batch), start.row, start.column, like.rows, like.columns);
}

} // namespace

std::int64_t Epilogue::scratch_bytes(const Program& program) {
    return std::ssize(program.steps) * chunk_bytes;
}

Epilogue::Epilogue(const Arithmetic& arithmetic, const Program& program, const Matrix& d, std::byte* scratch,
                   const Reductions* reductions, int thread, const Folds* folds)
    : arithmetic_(arithmetic), program_(program), d_(d), scratch_(scratch), reductions_(reductions),
      thread_(thread), folds_(folds), only_rounds_(program.is_identity() && program.steps[0].inputs[0] == 0) {
    for (std::size_t index = 0; index < program.steps.size(); ++index) {
        const Step& step = program.steps[index];
        if (step.operation == Operation::constant) {
            double value = program.constants[step.inputs[0]];
            const Matrix repeated{.data = &value,
                                  .dtype = DType::f64,
                                  .rows = 1,
                                  .columns = chunk_bytes / arithmetic.element_bytes};
            arithmetic.load(repeated, {values_of(index), 0});
        }
    }
}

Rows Epilogue::direct_output(DType accumulator, Position start) const {
    if (!only_rounds_ || program_.real != accumulator || d_.dtype != accumulator || d_.column_stride != 1 ||
        folds_ != nullptr) {
        return {};
    }
    return {part_at(d_, start, d_).data, d_.row_stride};
}

void Epilogue::finish(const Accumulators& sums, Position start) {
    if (folds_ == nullptr) {
        finish_run(sums, start);
        return;
    }
    const auto& [of_rows, length, extents, strides] = *folds_;
    const Matrix& all = sums[0];
    std::int64_t& place = of_rows ? start.row : start.column;
    std::int64_t run = place / length;
    place %= length;
    for (std::int64_t done = 0; done < (of_rows ? all.rows : all.columns); ++run) {
        run_ = {run % extents[0], run / extents[0] % extents[1], run / extents[0] / extents[1]};
        const std::int64_t count = length - place;
        const Matrix part =
            of_rows ? block(all, done, 0, count, all.columns) : block(all, 0, done, all.rows, count);
        finish_run({part, part}, start);
        done += count;
        place = 0;
    }
}

Matrix Epilogue::part_in_run(std::size_t index, Position start, const Matrix& like) const {
    Matrix part = part_at(index == 0 ? d_ : program_.operands[index - 1], start, like);
    if (folds_ != nullptr) {
        const Folds::Values& strides = folds_->strides[index];
        const std::int64_t offset = run_[0] * strides[0] + run_[1] * strides[1] + run_[2] * strides[2];
        part.data = static_cast<std::byte*>(part.data) + bytes_of(part.dtype, offset);
    }
    return part;
}

void Epilogue::finish_run(const Accumulators& sums, Position start) const {
    const Matrix& first = sums[0];
    if (only_rounds_ && first.dtype == program_.real && first.column_stride == 1) {
        arithmetic_.store({first.data, first.row_stride}, part_in_run(0, start, first));
        return;
    }
    // Chunks as high as a vector is wide let transposed sums and operands turn in registers.
    const std::int64_t lanes = arithmetic_.lanes;
    const std::int64_t rows = std::min(first.rows, std::max(lanes, least_chunk_rows));
    const std::int64_t columns = chunk_bytes / (arithmetic_.element_bytes * rows * lanes) * lanes;
    for (std::int64_t down = 0; down < first.rows; down += rows) {
        for (std::int64_t across = 0; across < first.columns; across += columns) {
            finish_chunk(
                {block(first, down, across, rows, columns), block(sums[1], down, across, rows, columns)},
                {start.batch, start.row + down, start.column + across});
        }
    }
}

void Epilogue::finish_chunk(const Accumulators& sums, Position start) const {
    const Matrix& shape = sums[0];
    const auto stride = kernel::round_up<std::int64_t>(shape.columns, arithmetic_.lanes);
    Rows result;
    for (std::size_t index = 0; index < program_.steps.size(); ++index) {
        const auto& [operation, inputs] = program_.steps[index];
        result = {values_of(index), stride};
        if (operation == Operation::accumulator) {
            arithmetic_.load(sums[inputs[0]], result);
        } else if (operation == Operation::operand) {
            arithmetic_.load(part_in_run(inputs[0] + 1, start, shape), result);
        } else if (operation != Operation::constant) {
            const int second = inputs[info(operation).arity - 1];
            arithmetic_.apply(operation, values_of(inputs[0]), values_of(second), result.data,
                              shape.rows * stride);
        }
    }
    arithmetic_.store(result, part_in_run(0, start, shape));

    for (std::size_t index = 0; index < program_.sinks.size(); ++index) {
        const Sink& sink = program_.sinks[index];
        const Rows values{values_of(sink.step), stride};
        if (sink.is_store()) {
            arithmetic_.store(values, part_at(sink.matrix, start, shape));
        } else {
            arithmetic_.reduce(sink.kind, values, shape.rows, shape.columns,
                               reductions_->totals(index, start, thread_));
        }
    }
}

std::byte* Epilogue::values_of(std::size_t step) const {
    return scratch_ + step * chunk_bytes;
}

} // namespace tilework::detail::cpu
