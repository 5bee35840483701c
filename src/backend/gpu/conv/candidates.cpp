// Lists the convolution kernels for a problem.
#include "backend/gpu/conv/candidates.hpp"

#include <algorithm>
#include <map>

#include "backend/gpu/conv/finishing.hpp"
#include "backend/gpu/conv/launches.hpp"
#include "backend/gpu/gemm/candidates.hpp"
#include "backend/gpu/gemm/folding.hpp"
#include "backend/gpu/instructions.hpp"
#include "ops/call.hpp"

namespace tilework::detail::gpu {
namespace {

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

/// All that decides which mainloops can run a product over windows.
std::vector<std::int64_t> form_of(const GemmProblem& product) {
    const Program& epilogue = product.epilogue;
    std::vector<std::int64_t> form = {
        product.m(), product.n(), product.k(), product.batches(),
        joined(product.window->axes(), product.window->box_bytes, folds_output(epilogue))};
    for (const Matrix& matrix : {product.a, product.b, product.d}) {
        add_to_form(form, matrix);
    }
    for (std::size_t index = 0; index < epilogue.operands.size(); ++index) {
        add_to_form(form, epilogue.operands[index]);
        form.push_back(folds_operand(epilogue, index) ? 1 : 0);
    }
    return form;
}

/// The mainloops for each product over windows. A large stride makes many products, but of few forms.
class PhaseLoops {
public:
    PhaseLoops(const Gpu& gpu, const Recipe& recipe) {
        std::map<std::vector<std::int64_t>, std::size_t> known;
        for (const ConvStep& step : recipe.steps) {
            if (const GemmProblem* product = as_product(step)) {
                const auto [found, is_new] = known.try_emplace(form_of(*product), kinds_.size());
                if (is_new) {
                    kinds_.push_back({mainloop_candidates(gpu, *product, true),
                                      static_cast<double>(product->m() * product->n()) *
                                          static_cast<double>(product->k())});
                }
                ++kinds_[found->second].count;
                phases_.push_back(found->second);
            }
        }
    }

    /// Those of the product with the most work, with the time of all. They make nothing.
    [[nodiscard]] std::vector<ConvCandidate> candidates() const {
        std::vector<ConvCandidate> all;
        for (const MainloopCandidate& loop : std::ranges::max_element(kinds_, {}, &Kind::work)->loops) {
            ConvCandidate candidate{loop.name, loop.refusal, loop.second_choice};
            for (const Kind& kind : kinds_) {
                const MainloopCandidate& own = kind.counterpart(loop.name);
                candidate.seconds += own.seconds * kind.count;
                candidate.refusal = candidate.refusal.empty() ? own.refusal : candidate.refusal;
            }
            all.push_back(std::move(candidate));
        }
        return all;
    }

    [[nodiscard]] std::vector<std::shared_ptr<const Mainloop>> make(const std::string& name) const {
        std::vector<std::shared_ptr<const Mainloop>> loops;
        loops.reserve(phases_.size());
        for (const std::size_t kind : phases_) {
            loops.push_back(kinds_[kind].counterpart(name).make());
        }
        return loops;
    }

private:
    struct Kind {
        std::vector<MainloopCandidate> loops;
        double work;
        double count = 0;

        /// The loop of that name if it applies, and otherwise the cheapest.
        [[nodiscard]] const MainloopCandidate& counterpart(const std::string& name) const {
            return *std::ranges::min_element(loops, {}, [&](const MainloopCandidate& loop) {
                return std::tuple(!loop.refusal.empty(), loop.name != name, loop.second_choice, loop.seconds);
            });
        }
    };

    std::vector<Kind> kinds_;
    std::vector<std::size_t> phases_;
};

std::vector<ConvCandidate> window_candidates(const Gpu& gpu, const ConvProblem& problem, Loader loader,
                                             const std::string& remark) {
    const auto recipe = std::make_shared<const Recipe>(window_recipe(gpu, problem, loader, nullptr));
    if (std::string refusal = obstacle(*recipe); !refusal.empty()) {
        return refused(loader, std::move(refusal));
    }
    if (std::ranges::none_of(recipe->steps, as_product)) {
        return {
            ConvCandidate{.name = "epilogue_only", .make = [=] { return make_conv(gpu, *recipe, loader); }}};
    }
    const auto loops = std::make_shared<const PhaseLoops>(gpu, *recipe);
    std::vector<ConvCandidate> candidates = loops->candidates();
    for (ConvCandidate& candidate : candidates) {
        candidate.make = [=, name = candidate.name] {
            return make_conv(gpu, *recipe, loader, loops->make(name), remark);
        };
        candidate.name.insert(0, "window_");
    }
    return candidates;
}

ConvCandidate depthwise_candidate(const Gpu& gpu, const ConvProblem& problem) {
    // Phases that share a launch are groups too.
    const bool fits = problem.direction == Direction::backward_weight ||
                      std::ranges::all_of(phases_of(problem), has_channels_in_one_axis);
    return {.name = "depthwise_fma",
            .refusal = fits ? "" : "the channels of all groups have no one stride in an operand",
            .make = [gpu, &problem] {
                return make_conv(gpu, depthwise_recipe(gpu, problem, nullptr), Loader::depthwise);
            }};
}

bool can_use_wgmma(const Gpu& gpu, const ConvProblem& problem) {
    const kernel::Instruction best = problem.precision == Precision::tf32
                                         ? gpu.target->instructions.tf32
                                         : best_instruction(*gpu.target, input_type(problem));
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
