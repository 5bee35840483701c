// Lists the convolution kernels for a problem, and runs the steps of the chosen one.
#include "backend/gpu/conv/candidates.hpp"

#include <algorithm>

#include "backend/gpu/conv/finishing.hpp"
#include "backend/gpu/conv/recipe.hpp"
#include "backend/gpu/gemm.hpp"
#include "backend/gpu/gemm_candidates.hpp"
#include "backend/gpu/gpu_kernel.hpp"
#include "backend/gpu/instructions.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

Recipe recipe_for(const Gpu& gpu, const ConvProblem& problem, Loader loader, void* workspace) {
    return loader == Loader::depthwise ? depthwise_recipe(gpu, problem, workspace)
                                       : window_recipe(gpu, problem, loader, workspace);
}

const GemmProblem* as_product(const ConvStep& step) {
    const auto* product = std::get_if<GemmProblem>(&step);
    return product != nullptr && product->window ? product : nullptr;
}

class GpuConv final : public GpuKernel<ConvProblem> {
public:
    /// `loops` has a mainloop for each product over windows, in order.
    GpuConv(const Gpu& gpu, const Recipe& recipe, Loader loader,
            std::span<const std::shared_ptr<const Mainloop>> loops, const std::string& remark)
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
        const Recipe recipe = recipe_for(gpu_, problem, loader_, run.workspace);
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

bool passes_32_bits(const ConvProblem& problem) {
    const Geometry& geometry = problem.geometry;
    // A lane may find the windows of a few pixels past the last.
    constexpr std::int64_t overhang = 8;
    bool passes = false;
    for (const Grid* grid : {&problem.x, &problem.w, &problem.y}) {
        passes = passes || grid->items() * grid->points() > max_slab_extent ||
                 grid->groups() * grid->channels() > max_slab_extent / 4;
    }
    for (std::size_t spatial = 0; spatial < spatial_axes; ++spatial) {
        const std::size_t axis = Grid::depth + spatial;
        const std::int64_t reach = (problem.y.extents[axis] + overhang) * geometry.stride[spatial] +
                                   (problem.w.extents[axis] - 1) * geometry.dilation[spatial];
        passes = passes || reach + geometry.padding[spatial] > max_slab_extent + max_slab_extent / 2;
    }
    return passes || problem.w.elements() > max_slab_extent;
}

std::string obstacle(const Recipe& recipe) {
    constexpr std::size_t most_packed_bytes = max_slab_extent * kernel::vector_bytes;
    std::string found =
        recipe.workspace.bytes > most_packed_bytes ? "its copies would take more than 16 GiB" : "";
    for (const ConvStep& step : recipe.steps) {
        if (const GemmProblem* product = as_product(step); product != nullptr && found.empty()) {
            const Window& window = *product->window;
            found = window.columns() > max_slab_extent ? "a window has more than 2^30 elements"
                    : window.box_bytes > 0             ? window.tma_obstacle()
                                                       : "";
        }
    }
    return found;
}

std::vector<ConvCandidate> refused(Loader loader, std::string reason) {
    return {ConvCandidate{loader == Loader::tma ? "window_hopper" : "window_fragment", std::move(reason)}};
}

/// Each phase takes the kernel of that name if it can, and otherwise its own cheapest.
const MainloopCandidate& counterpart(const std::vector<MainloopCandidate>& loops, const std::string& name) {
    return *std::ranges::min_element(loops, {}, [&](const MainloopCandidate& loop) {
        return std::tuple(!loop.refusal.empty(), loop.name != name, loop.second_choice, loop.seconds);
    });
}

/// The names are those of the mainloops for the phase with the most work.
std::vector<ConvCandidate> window_candidates(const Gpu& gpu, const ConvProblem& problem, Loader loader,
                                             const std::string& remark) {
    const auto recipe = std::make_shared<const Recipe>(window_recipe(gpu, problem, loader, nullptr));
    if (std::string refusal = obstacle(*recipe); !refusal.empty()) {
        return refused(loader, std::move(refusal));
    }
    const auto phases = std::make_shared<std::vector<std::vector<MainloopCandidate>>>();
    std::size_t largest = 0;
    double most_work = 0;
    for (const ConvStep& step : recipe->steps) {
        if (const GemmProblem* product = as_product(step)) {
            const double work =
                static_cast<double>(product->m() * product->n()) * static_cast<double>(product->k());
            largest = work > most_work ? phases->size() : largest;
            most_work = std::max(work, most_work);
            phases->push_back(mainloop_candidates(gpu, *product, true));
        }
    }
    if (phases->empty()) {
        return {ConvCandidate{.name = "epilogue_only", .make = [=] {
                                  return std::make_shared<GpuConv>(
                                      gpu, *recipe, loader,
                                      std::span<const std::shared_ptr<const Mainloop>>(), "");
                              }}};
    }
    std::vector<ConvCandidate> candidates;
    for (const MainloopCandidate& loop : (*phases)[largest]) {
        ConvCandidate& candidate =
            candidates.emplace_back(ConvCandidate{"window_" + loop.name, loop.refusal, loop.second_choice});
        for (const std::vector<MainloopCandidate>& loops : *phases) {
            const MainloopCandidate& own =
                loops.data() == (*phases)[largest].data() ? loop : counterpart(loops, loop.name);
            candidate.seconds += own.seconds;
            candidate.refusal = candidate.refusal.empty() ? own.refusal : candidate.refusal;
        }
        candidate.make = [gpu, recipe, loader, phases, remark, name = loop.name] {
            std::vector<std::shared_ptr<const Mainloop>> made;
            for (const std::vector<MainloopCandidate>& loops : *phases) {
                made.push_back(counterpart(loops, name).make());
            }
            return std::make_shared<GpuConv>(gpu, *recipe, loader, made, remark);
        };
    }
    return candidates;
}

ConvCandidate depthwise_candidate(const Gpu& gpu, const ConvProblem& problem) {
    const bool fits = problem.direction == Direction::backward_weight || has_channels_in_one_axis(problem);
    return {.name = "depthwise_fma",
            .refusal = fits ? "" : "the channels of all groups have no one stride in an operand",
            .make = [gpu, &problem] {
                return std::make_shared<GpuConv>(gpu, depthwise_recipe(gpu, problem, nullptr),
                                                 Loader::depthwise,
                                                 std::span<const std::shared_ptr<const Mainloop>>(), "");
            }};
}

bool can_use_wgmma(const Gpu& gpu, const ConvProblem& problem) {
    const DType input = (problem.direction == Direction::backward_data ? problem.y : problem.x).dtype;
    const kernel::Instruction best = problem.precision == Precision::tf32
                                         ? gpu.target->instructions.tf32
                                         : best_instruction(*gpu.target, input);
    return best == kernel::Instruction::wgmma;
}

} // namespace

std::vector<ConvCandidate> conv_candidates(const Gpu& gpu, const ConvProblem& problem) {
    if (passes_32_bits(problem)) {
        return refused(Loader::threads,
                       "GPU kernels count in 32 bits. The pixels of all images together, the elements of "
                       "the filters and a padded axis must not pass 2^30; split the batch");
    }
    if (problem.has_no_terms()) {
        return window_candidates(gpu, problem, Loader::threads, "");
    }
    // Each kind is for when none of those before it applies.
    std::vector<ConvCandidate> candidates;
    const auto applies = [](const ConvCandidate& candidate) { return candidate.refusal.empty(); };
    const auto add = [&](std::vector<ConvCandidate> kind) {
        const bool is_second = std::ranges::any_of(candidates, applies);
        for (ConvCandidate& candidate : kind) {
            candidate.second_choice = candidate.second_choice || is_second;
            candidates.push_back(std::move(candidate));
        }
    };
    if (has_narrow_groups(problem)) {
        add({depthwise_candidate(gpu, problem)});
    }
    std::string remark;
    if (can_use_wgmma(gpu, problem)) {
        const bool transposes =
            problem.direction == Direction::backward_weight && size_in_bits(problem.x.dtype) != 16;
        const std::vector<ConvCandidate> by_tma =
            transposes ? refused(Loader::tma, "wgmma transposes only 16-bit operands")
                       : window_candidates(gpu, problem, Loader::tma, "");
        remark = std::ranges::any_of(by_tma, applies) ? "" : "wgmma is not used: " + by_tma.front().refusal;
        add(by_tma);
    }
    add(window_candidates(gpu, problem, Loader::threads, remark));
    return candidates;
}

} // namespace tilework::detail::gpu
