// Copies a call's host tensors to a GPU, and its outputs back.
#include "backend/staging.hpp"

#include <utility>

#include "backend/mirror.hpp"
#include "core/text.hpp"
#include "ops/attention/problem.hpp"
#include "ops/conv/problem.hpp"
#include "ops/gemm/batches.hpp"
#include "ops/rows/problem.hpp"

namespace tilework::detail {
namespace {

template <class Problem>
class Staged : public WrappedKernel<Problem> {
public:
    Staged(std::shared_ptr<const KernelFor<Problem>> kernel, Device device)
        : WrappedKernel<Problem>(std::move(kernel)), device_(device) {
        this->notes.push_back(text("the tensors are in host memory, so each run copies them to ",
                                   name(device), " and waits for the output"));
    }

protected:
    Device device_;
};

class StagedGemm final : public Staged<GemmProblem> {
public:
    using Staged::Staged;

    void run(const GemmProblem& problem, Stream stream, void* workspace) const override {
        prepare();
        GemmProblem staged = problem;
        staged.memory = device_;
        std::vector<Mirror> outputs = {Mirror(problem.d, device_)};
        std::vector<Mirror> inputs;
        for_each_matrix(staged, [&](Matrix& matrix, std::size_t index) {
            const bool is_sink = index >= slot::first_sink;
            const Mirror& mirror = is_sink               ? outputs.emplace_back(matrix, device_)
                                   : matrix == problem.d ? outputs.front()
                                                         : inputs.emplace_back(matrix, device_);
            if (is_sink ? problem.epilogue.sinks[index - slot::first_sink].continues : index != slot::d) {
                mirror.upload(stream);
            }
            matrix = mirror.view();
        });
        inner().run(staged, stream, workspace);
        for (const Mirror& output : outputs) {
            output.download(stream);
        }
    }
};

class StagedConv final : public Staged<ConvProblem> {
public:
    using Staged::Staged;

    void run(const ConvProblem& problem, Stream stream, void* workspace) const override {
        prepare();
        ConvProblem staged = problem;
        staged.memory = device_;
        const GridMirror output(problem.output(), device_);
        std::vector<GridMirror> inputs;
        for_each_grid(staged, [&](Grid& grid) {
            const GridMirror& mirror = grid == problem.output() ? output : inputs.emplace_back(grid, device_);
            if (&grid != &staged.output()) {
                mirror.upload(stream);
            }
            grid = mirror.view();
        });
        inner().run(staged, stream, workspace);
        output.download(stream);
    }
};

template <class Problem>
class StagedGrids final : public Staged<Problem> {
public:
    using Staged<Problem>::Staged;

    void run(const Problem& problem, Stream stream, void* workspace) const override {
        this->prepare();
        Problem staged = problem;
        staged.memory = this->device_;
        std::vector<GridMirror> inputs;
        std::vector<GridMirror> outputs;
        for_each_tensor(staged, [&](Grid& grid, bool is_output) {
            const GridMirror& mirror = (is_output ? outputs : inputs).emplace_back(grid, this->device_);
            if (!is_output) {
                mirror.upload(stream);
            }
            grid = mirror.view();
        });
        this->inner().run(staged, stream, workspace);
        for (const GridMirror& output : outputs) {
            output.download(stream);
        }
    }
};

} // namespace

GemmProblem as_staged(GemmProblem problem) {
    for_each_matrix(problem, [](Matrix& matrix, std::size_t) { matrix = packed(matrix); });
    return problem;
}

std::shared_ptr<const GemmKernel> with_staging(std::shared_ptr<const GemmKernel> kernel, Device device) {
    return std::make_shared<StagedGemm>(std::move(kernel), device);
}

ConvProblem as_staged(ConvProblem problem) {
    for_each_grid(problem, [](Grid& grid) { grid = packed(grid); });
    return problem;
}

std::shared_ptr<const ConvKernel> with_staging(std::shared_ptr<const ConvKernel> kernel, Device device) {
    return std::make_shared<StagedConv>(std::move(kernel), device);
}

RowProblem as_staged(RowProblem problem) {
    for_each_tensor(problem, [](Grid& grid, bool /*is_output*/) { grid = packed(grid); });
    return problem;
}

std::shared_ptr<const RowKernel> with_staging(std::shared_ptr<const RowKernel> kernel, Device device) {
    return std::make_shared<StagedGrids<RowProblem>>(std::move(kernel), device);
}

AttentionProblem as_staged(AttentionProblem problem) {
    for_each_tensor(problem, [](Grid& grid, bool /*is_output*/) { grid = packed(grid); });
    return problem;
}

std::shared_ptr<const AttentionKernel> with_staging(std::shared_ptr<const AttentionKernel> kernel,
                                                    Device device) {
    return std::make_shared<StagedGrids<AttentionProblem>>(std::move(kernel), device);
}

} // namespace tilework::detail
