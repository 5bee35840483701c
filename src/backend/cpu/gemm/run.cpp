// Hands out tiles to threads and, where K is cut into slices, adds the slices' sums in order.
#include "backend/cpu/gemm/run.hpp"

#include <algorithm>

#include "backend/cpu/gemm/epilogue.hpp"
#include "backend/cpu/gemm/tile.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/cpu/threads.hpp"
#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {
namespace {

using kernel::divide_up;
using kernel::round_up;

Extent tile_in_d(const Schedule& schedule) {
    const Split& split = schedule.split;
    return schedule.blocking.variant.transposed ? Extent{split.tile_columns, split.tile_rows}
                                                : Extent{split.tile_rows, split.tile_columns};
}

void run_whole(const Schedule& schedule, const GemmProblem& problem) {
    const Split& split = schedule.split;
    const Arithmetic& arithmetic = find_arithmetic(schedule.blocking.arithmetic, problem.epilogue.real);
    const Tiling tiles(problem, tile_in_d(schedule));
    const Reductions reductions(problem, tile_in_d(schedule), split.threads);
    std::byte* const team_scratch = thread_scratch(schedule.layout.bytes * split.threads);
    run_tasks(
        divide_up(tiles.size(), split.tiles_per_task), split.threads, [&](std::int64_t task, int thread) {
            std::byte* const scratch = team_scratch + thread * schedule.layout.bytes;
            Epilogue epilogue(arithmetic, problem.epilogue, problem.d, scratch + schedule.layout.epilogue,
                              &reductions, thread, schedule.views.folds);
            const std::int64_t first = task * split.tiles_per_task;
            for (std::int64_t tile = first; tile < std::min(first + split.tiles_per_task, tiles.size());
                 ++tile) {
                compute_tile(schedule, problem, tiles[tile], epilogue, scratch);
            }
        });
    reductions.finish();
}

/// The sums of every slice of K, each a batch of D's shape in the accumulator's type.
class SliceSums {
public:
    SliceSums(const Blocking& blocking, const Matrix& d)
        : arithmetic_(find_arithmetic(blocking.arithmetic, blocking.multiplier->accumulator)),
          slices_(blocking.slices), batches_(d.batches), rows_(d.rows), columns_(d.columns),
          line_(blocking.multiplier->line_words()), stride_(round_up(d.columns, line_)) {}

    [[nodiscard]] const Arithmetic& arithmetic() const { return arithmetic_; }
    [[nodiscard]] std::int64_t bytes() const {
        return slices_ * batches_ * rows_ * stride_ * arithmetic_.element_bytes;
    }

    /// What is added up at once: a piece of one row or several whole rows, so one run of memory.
    [[nodiscard]] Extent part() const {
        constexpr std::int64_t part_elements = 512;
        return {divide_up(part_elements, stride_), part_elements};
    }

    [[nodiscard]] Matrix slice(std::byte* memory, std::int64_t index) const {
        const Matrix stacked{memory, arithmetic_.dtype,  rows_,          columns_, stride_,
                             1,      slices_ * batches_, rows_ * stride_};
        return batch_range(stacked, index * batches_, batches_);
    }

    /// Adds the part at `start` of all slices, in order, into that of the first.
    [[nodiscard]] Matrix add_up(std::byte* memory, Position start) const {
        const auto part_of = [&](std::int64_t index) {
            return block(batch_range(slice(memory, index), start.batch), start.row, start.column, part().rows,
                         part().columns);
        };
        const Matrix total = part_of(0);
        const std::int64_t count = total.rows * round_up(total.columns, line_);
        for (std::int64_t index = 1; index < slices_; ++index) {
            arithmetic_.apply(Operation::add, total.data, part_of(index).data, total.data, count);
        }
        return total;
    }

private:
    const Arithmetic& arithmetic_;
    std::int64_t slices_;
    std::int64_t batches_;
    std::int64_t rows_;
    std::int64_t columns_;
    std::int64_t line_;
    std::int64_t stride_;
};

void run_in_slices(const Schedule& schedule, const GemmProblem& problem) {
    const Blocking& blocking = schedule.blocking;
    const ScratchLayout& layout = schedule.layout;
    const int threads = schedule.split.threads;
    const SliceSums sums(blocking, problem.d);
    const Reductions reductions(problem, sums.part(), threads);
    std::byte* const team_scratch = thread_scratch(layout.bytes * threads + sums.bytes());
    std::byte* const memory = team_scratch + layout.bytes * threads;

    const Tiling tiles(problem, tile_in_d(schedule));
    const Program identity{
        .steps = {Step{}}, .operands = {}, .constants = {}, .real = sums.arithmetic().dtype};
    run_tasks(blocking.slices * tiles.size(), threads, [&](std::int64_t task, int thread) {
        std::byte* const scratch = team_scratch + thread * layout.bytes;
        const std::int64_t slice = task / tiles.size();
        TileRange range = tiles[task % tiles.size()];
        range.k = {slice * blocking.slice_depth, std::min((slice + 1) * blocking.slice_depth, problem.k())};
        const Matrix output = sums.slice(memory, slice);
        Epilogue keep(sums.arithmetic(), identity, output, scratch + layout.epilogue);
        compute_tile(schedule, problem, range, keep, scratch);
    });

    const Arithmetic& arithmetic = find_arithmetic(blocking.arithmetic, problem.epilogue.real);
    const Tiling parts(problem, sums.part());
    run_tasks(parts.size(), threads, [&](std::int64_t part, int thread) {
        const Position start = parts[part].start;
        const Matrix total = sums.add_up(memory, start);
        std::byte* const steps = team_scratch + thread * layout.bytes + layout.epilogue;
        Epilogue(arithmetic, problem.epilogue, problem.d, steps, &reductions, thread, schedule.views.folds)
            .finish({total, total}, start);
    });
    reductions.finish();
}

} // namespace

void run_gemm(const Blocking& blocking, const GemmProblem& problem, const Views& views) {
    const Schedule schedule = make_schedule(blocking, problem, available_threads(), views);
    if (blocking.slices == 1) {
        run_whole(schedule, problem);
    } else {
        run_in_slices(schedule, problem);
    }
}

} // namespace tilework::detail::cpu
