// Hands out patches to threads and, for the weights, adds their sums in order.
#include "backend/cpu/conv/direct.hpp"

#include <algorithm>
#include <cstring>
#include <deque>

#include "backend/cpu/conv/patch.hpp"
#include "backend/cpu/gemm/schedule.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/cpu/threads.hpp"
#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {
namespace {

using kernel::round_up;

/// What one thread works with, in cache lines of its own.
struct alignas(cache_line_bytes) Worker {
    Worker(const Patching& patching, const Arithmetic& arithmetic, const Program& program,
           const ConvProblem& problem, std::byte* scratch)
        : patch(problem, patching, scratch + Epilogue::scratch_bytes(program)),
          epilogue(arithmetic, program, problem, scratch) {}

    Patch patch;
    BoxEpilogue epilogue;
};

class DirectRun {
public:
    DirectRun(const Patching& patching, std::span<const Arithmetic> arithmetic, const ConvProblem& problem)
        : patching_(patching), arithmetic_(*patching.arithmetic), problem_(problem),
          patches_(problem.y.items() * patching.patches_in_image()),
          totals_bytes_(
              round_up<std::int64_t>(patching.filter_size * arithmetic_.element_bytes, cache_line_bytes)) {
        const bool is_forward = problem.direction == Direction::forward;
        const std::int64_t tasks = patching.blocks * (is_forward ? patches_ : patching.slices);
        threads_ =
            static_cast<int>(std::min(threads_worth_waking(patching.cycles, available_threads()), tasks));

        Program program = problem.epilogue;
        program.real = program.real == DType::i32 ? arithmetic_.dtype : program.real;
        const std::int64_t each =
            round_up(Epilogue::scratch_bytes(program) + Patch::scratch_bytes(problem, patching), page_bytes);
        const std::int64_t totals = is_forward ? 0 : patching.slices > 1 ? tasks : threads_;
        std::byte* const scratch = thread_scratch(each * threads_ + totals * totals_bytes_);
        totals_ = scratch + each * threads_;
        for (int thread = 0; thread < threads_; ++thread) {
            workers_.emplace_back(patching, find_arithmetic(arithmetic, program.real), program, problem,
                                  scratch + thread * each);
        }
    }

    void convolve() {
        constexpr std::int64_t tasks_per_thread = 8;
        const std::int64_t all = patching_.blocks * patches_;
        const std::int64_t tasks = std::min(all, threads_ * tasks_per_thread);
        run_tasks(tasks, threads_, [&](std::int64_t task, int thread) {
            auto& [patch, epilogue] = workers_[thread];
            for (std::int64_t index = all * task / tasks; index < all * (task + 1) / tasks; ++index) {
                patch.load(index / patches_, index % patches_);
                epilogue.finish(patch.convolve(), patch.first());
            }
        });
    }

    void correlate() {
        const std::int64_t slices = patching_.slices;
        run_tasks(patching_.blocks * slices, threads_, [&](std::int64_t task, int thread) {
            Patch& patch = workers_[thread].patch;
            std::byte* const totals = totals_at(slices > 1 ? task : thread);
            std::memset(totals, 0, totals_bytes_);
            const std::int64_t slice = task % slices;
            for (std::int64_t index = patches_ * slice / slices; index < patches_ * (slice + 1) / slices;
                 ++index) {
                patch.load(task / slices, index);
                add(patch.correlate(), totals);
            }
            if (slices == 1) {
                finish_block(task, totals, thread);
            }
        });
        if (slices > 1) {
            run_tasks(patching_.blocks, threads_, [&](std::int64_t block, int thread) {
                for (std::int64_t slice = 1; slice < slices; ++slice) {
                    add(totals_at(block * slices + slice), totals_at(block * slices));
                }
                finish_block(block, totals_at(block * slices), thread);
            });
        }
    }

private:
    [[nodiscard]] std::byte* totals_at(std::int64_t index) const { return totals_ + index * totals_bytes_; }

    void add(const void* sums, std::byte* totals) const {
        arithmetic_.apply(Operation::add, totals, sums, totals, patching_.filter_size);
    }

    void finish_block(std::int64_t block, std::byte* totals, int thread) {
        const std::int64_t first = block * patching_.groups;
        GridIndex extents = problem_.w.extents;
        extents[Grid::group] = std::min(patching_.groups, extents[Grid::group] - first);
        const bool of_groups = patching_.lanes == Lanes::groups;
        Grid sums = filters_of(patching_, extents, of_groups ? patching_.width : 1);
        sums.data = of_groups ? totals : workers_[thread].patch.add_lanes(totals);
        workers_[thread].epilogue.finish(sums, {first});
    }

    const Patching& patching_;
    const Arithmetic& arithmetic_;
    const ConvProblem& problem_;
    /// Of one block.
    std::int64_t patches_;
    std::int64_t totals_bytes_;
    int threads_ = 1;
    /// The sums for a block of w: of each slice, or of each thread if there are no slices.
    std::byte* totals_ = nullptr;
    std::deque<Worker> workers_;
};

} // namespace

void run_direct(const Patching& patching, std::span<const Arithmetic> arithmetic,
                const ConvProblem& problem) {
    DirectRun run(patching, arithmetic, problem);
    if (problem.direction == Direction::forward) {
        run.convolve();
    } else {
        run.correlate();
    }
}

} // namespace tilework::detail::cpu
