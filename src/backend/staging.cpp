// Copies a GEMM's host tensors to a GPU, and its outputs back.
#include "backend/staging.hpp"

#include <utility>

#include "backend/mirror.hpp"
#include "core/text.hpp"
#include "ops/gemm_batches.hpp"

namespace tilework::detail {
namespace {

class StagedKernel final : public GemmKernel {
public:
    StagedKernel(std::shared_ptr<const GemmKernel> inner, Device device)
        : GemmKernel(*inner), inner_(std::move(inner)), device_(device) {
        notes.push_back(text("the tensors are in host memory, so each run copies them to ", name(device),
                             " and waits for the output"));
    }

    void prepare() const override { inner_->prepare(); }

    [[nodiscard]] std::vector<CompiledKernel> compile() const override { return inner_->compile(); }

    void run(const GemmProblem& problem, Stream stream, void* workspace) const override {
        inner_->prepare();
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
            matrix = mirror.matrix();
        });
        inner_->run(staged, stream, workspace);
        for (const Mirror& output : outputs) {
            output.download(stream);
        }
    }

private:
    std::shared_ptr<const GemmKernel> inner_;
    Device device_;
};

} // namespace

GemmProblem as_staged(GemmProblem problem) {
    for_each_matrix(problem, [](Matrix& matrix, std::size_t) { matrix = packed(matrix); });
    return problem;
}

std::shared_ptr<const GemmKernel> with_staging(std::shared_ptr<const GemmKernel> kernel, Device device) {
    return std::make_shared<StagedKernel>(std::move(kernel), device);
}

} // namespace tilework::detail
