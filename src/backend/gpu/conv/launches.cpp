// Makes a kernel for each step of a recipe, and gives each its step at every run.
#include "backend/gpu/conv/launches.hpp"

#include <algorithm>

#include "backend/gpu/gemm/launches.hpp"
#include "backend/gpu/gpu_kernel.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

class GpuConv final : public GpuKernel<ConvProblem> {
public:
    GpuConv(const Gpu& gpu, const Recipe& recipe, Loader loader,
            const std::vector<std::shared_ptr<const Mainloop>>& loops, const std::string& remark)
        : GpuKernel(gpu), loader_(loader) {
        instruction = "none";
        std::size_t scratch_bytes = 0;
        std::size_t phases = 0;
        for (const ConvStep& step : recipe.steps) {
            const auto make = [&]<class Kind>(const Kind& each) -> std::shared_ptr<const Kernel> {
                if constexpr (std::is_same_v<Kind, GemmProblem>) {
                    return each.window ? make_gemm(gpu, each, loops[phases]) : make_epilogue_only(gpu, each);
                } else {
                    return make_kernel(gpu, each);
                }
            };
            const Kernel& kernel = *kernels_.emplace_back(std::visit(make, step));
            scratch_bytes = std::max(scratch_bytes, kernel.workspace_bytes);
            if (multiplies(step) && phases++ == 0) {
                instruction = kernel.instruction;
                notes = kernel.notes;
            }
        }
        notes.insert(notes.end(), recipe.notes.begin(), recipe.notes.end());
        if (phases != 1) {
            notes.push_back(phases == 0 ? "there is nothing to sum, so only the epilogue runs"
                                        : text("the phases of the stride take ", phases, " launches"));
        }
        if (!remark.empty()) {
            notes.push_back(remark);
        }
        layout_ = recipe.workspace;
        scratch_offset_ = scratch_bytes > 0 ? layout_.reserve(static_cast<std::int64_t>(scratch_bytes)) : 0;
        workspace_bytes = layout_.bytes;
    }

    void prepare() const override {
        for (const auto& kernel : kernels_) {
            kernel->prepare();
        }
    }

    [[nodiscard]] std::vector<CompiledKernel> compile() const override {
        std::vector<CompiledKernel> launches;
        for (const auto& kernel : kernels_) {
            std::ranges::move(kernel->compile(), std::back_inserter(launches));
        }
        return launches;
    }

private:
    static bool multiplies(const ConvStep& step) {
        const auto* forward = std::get_if<DepthwiseForward>(&step);
        return as_product(step) != nullptr || std::holds_alternative<DepthwiseGradient>(step) ||
               (forward != nullptr && forward->window.pitch > 0);
    }

    void launch(const ConvProblem& problem, const Run& run) const override {
        const Recipe recipe = loader_ == Loader::depthwise
                                  ? depthwise_recipe(gpu_, problem, run.workspace)
                                  : window_recipe(gpu_, problem, loader_, run.workspace);
        for (std::size_t index = 0; index < kernels_.size(); ++index) {
            std::visit(
                [&]<class Kind>(const Kind& step) {
                    static_cast<const KernelFor<Kind>&>(*kernels_[index])
                        .run(step, run.stream, run.at(scratch_offset_));
                },
                recipe.steps[index]);
        }
    }

    Loader loader_;
    std::vector<std::shared_ptr<const Kernel>> kernels_;
    /// The steps run one after another, so they share it.
    std::size_t scratch_offset_ = 0;
};

} // namespace

std::shared_ptr<const ConvKernel> make_conv(const Gpu& gpu, const Recipe& recipe, Loader loader,
                                            const std::vector<std::shared_ptr<const Mainloop>>& loops,
                                            const std::string& remark) {
    return std::make_shared<GpuConv>(gpu, recipe, loader, loops, remark);
}

} // namespace tilework::detail::gpu
