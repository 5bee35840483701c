// Joins the passes of attention, with the workspace between them.
#include "backend/gpu/attention/kernels.hpp"

#include <algorithm>
#include <deque>

#include "backend/gpu/attention/launch.hpp"
#include "backend/gpu/function.hpp"
#include "backend/gpu/gpu_kernel.hpp"
#include "backend/gpu/instructions.hpp"
#include "backend/gpu/sources.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::AttentionShape;

/// A dense grid of f32 in the workspace, with a row for each query of each split.
class QueryRows {
public:
    QueryRows(const AttentionProblem& problem, std::int64_t splits, std::int64_t columns,
              WorkspaceLayout& layout) {
        grid_.extents = {
            1, 1, problem.q.extents[batch_axis], splits * problem.heads(), problem.queries(), columns};
        std::int64_t stride = 1;
        for (std::size_t axis = Grid::rank; axis-- > 0; stride *= grid_.extents[axis]) {
            grid_.strides[axis] = grid_.extents[axis] > 1 ? stride : 0;
        }
        offset_ = layout.reserve(bytes_of(grid_.dtype, grid_.elements()));
    }

    [[nodiscard]] Grid in(const Run& run) const {
        Grid grid = grid_;
        grid.data = run.at(offset_);
        return grid;
    }

private:
    Grid grid_;
    std::size_t offset_;
};

std::int64_t merged_runs(const AttentionProblem& problem) {
    return std::max<std::int64_t>(
        kernel::divide_up<std::int64_t>(problem.v.extents[column_axis], kernel::merged_run), 1);
}

class MergePass {
public:
    MergePass(const Gpu& gpu, const AttentionProblem& problem, std::int64_t splits, WorkspaceLayout& layout)
        : sums_(problem, splits, merged_runs(problem) * kernel::merged_run, layout),
          log_sums_(problem, splits, 2, layout), splits_(static_cast<int>(splits)),
          shape_(pass_shape(gpu, merge_work(problem))),
          function_(pass_source("merge_splits",
                                text(name(problem.q.dtype), problem.is_biased() ? ", true" : ", false"),
                                "MergeArguments"),
                    gpu) {}

    void prepare() const { function_.prepare(); }
    [[nodiscard]] CompiledKernel compile() const { return function_.compile(shape_); }

    /// With its outputs in the workspace.
    [[nodiscard]] AttentionProblem split(AttentionProblem problem, const Run& run) const {
        problem.o = sums_.in(run);
        problem.lse = log_sums_.in(run);
        return problem;
    }

    void run(const AttentionProblem& problem, const Run& run) const {
        const kernel::MergeArguments arguments{
            .sums = head_view(sums_.in(run)),
            .partial_log_sums = head_view(log_sums_.in(run)),
            .output = head_view(problem.o),
            .log_sums = head_view(problem.lse),
            .runs = kernel::Divisor(static_cast<int>(merged_runs(problem))),
            .positions = kernel::Divisor(static_cast<int>(problem.queries())),
            .heads = kernel::Divisor(static_cast<int>(problem.heads())),
            .count = static_cast<int>(merge_work(problem)),
            .splits = splits_,
            .head_size = static_cast<int>(problem.v.extents[column_axis])};
        function_.launch(shape_, run.stream, {argument(arguments)});
    }

private:
    QueryRows sums_;
    QueryRows log_sums_;
    int splits_;
    LaunchShape shape_;
    Function function_;
};

std::vector<std::string> notes_on(const AttentionProblem& problem, const AttentionLaunch& launch) {
    const AttentionShape& shape = launch.shape;
    std::vector<std::string> notes;
    if (!shape.vectors) {
        notes.emplace_back("elements are moved one by one; vectors need contiguous rows that start and end "
                           "on multiples of 16 bytes, and a mask that is contiguous along the keys");
    }
    if (shape.depths[kernel::qk] != problem.q.extents[column_axis] ||
        shape.depths[kernel::vo] != problem.v.extents[column_axis]) {
        notes.push_back(text("the head sizes are padded with zeros to ", shape.depths[kernel::qk], " and ",
                             shape.depths[kernel::vo]));
    }
    if (shape.parts > 1) {
        notes.push_back(
            text("the sums are made in ", shape.parts, " parts, each of which makes the scores again"));
    }
    if (launch.splits > 1) {
        notes.push_back(
            text("the keys are split ", launch.splits, " ways, and a second kernel merges the results"));
    }
    if (problem.mask) {
        notes.emplace_back("the mask is read an element at a time, and no block is skipped for it");
    }
    return notes;
}

class Passes final : public GpuKernel<AttentionProblem> {
public:
    Passes(const Gpu& gpu, const AttentionProblem& problem, const std::vector<AttentionLaunch>& launches,
           const std::string& note)
        : GpuKernel(gpu) {
        const AttentionLaunch& first = launches.front();
        const std::string_view type = name(problem.q.dtype);
        instruction = first.shape.is_hopper()
                          ? text("wgmma.m64n", first.shape.block, "k16")
                          : instruction_name(*gpu.target, first.shape.atom().atom, 2, type, type);
        const auto add_note = [&](const std::string& each) {
            if (!each.empty() && std::ranges::find(notes, each) == notes.end()) {
                notes.push_back(each);
            }
        };
        add_note(gpu.note);
        add_note(note);
        for (const AttentionLaunch& launch : launches) {
            passes_.emplace_back(gpu, problem, launch);
            std::ranges::for_each(notes_on(problem, launch), add_note);
        }
        if (gpu.target->flushes_subnormals) {
            add_note("the instruction takes subnormal inputs as zero");
        }
        if (first.splits > 1) {
            merge_.emplace(gpu, problem, first.splits, layout_);
        }
        if (problem.gradients) {
            statistics_.emplace(problem, 1, sizeof(kernel::QueryStatistics) / sizeof(float), layout_);
        }
        workspace_bytes = layout_.bytes;
    }

    void prepare() const override {
        for (const AttentionPassKernel& pass : passes_) {
            pass.prepare();
        }
        if (merge_) {
            merge_->prepare();
        }
    }

    [[nodiscard]] std::vector<CompiledKernel> compile() const override {
        std::vector<CompiledKernel> compiled;
        compiled.reserve(passes_.size() + 1);
        for (const AttentionPassKernel& pass : passes_) {
            compiled.push_back(pass.compile());
        }
        if (merge_) {
            compiled.push_back(merge_->compile());
        }
        return compiled;
    }

private:
    void launch(const AttentionProblem& problem, const Run& run) const override {
        if (merge_) {
            passes_.front().run(merge_->split(problem, run), std::nullopt, run.stream);
            merge_->run(problem, run);
            return;
        }
        for (const AttentionPassKernel& pass : passes_) {
            pass.run(problem, statistics_ ? std::optional(statistics_->in(run)) : std::nullopt, run.stream);
        }
    }

    std::deque<AttentionPassKernel> passes_;
    std::optional<MergePass> merge_;
    std::optional<QueryRows> statistics_;
};

} // namespace

std::int64_t merge_work(const AttentionProblem& problem) {
    return problem.q.extents[batch_axis] * problem.heads() * problem.queries() * merged_runs(problem);
}

std::shared_ptr<const AttentionKernel> make_attention_kernel(const Gpu& gpu, const AttentionProblem& problem,
                                                             const std::vector<AttentionLaunch>& launches,
                                                             const std::string& note) {
    return std::make_shared<Passes>(gpu, problem, launches, note);
}

} // namespace tilework::detail::gpu
