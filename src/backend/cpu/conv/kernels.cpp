// Names, prices, describes and runs the CPU's kernels for convolutions.
#include "backend/cpu/conv/kernels.hpp"

#include <deque>

#include "backend/cpu/candidates.hpp"
#include "backend/cpu/conv/direct.hpp"
#include "backend/cpu/conv/product.hpp"
#include "backend/cpu/gemm/cost.hpp"
#include "backend/cpu/gemm/run.hpp"
#include "core/text.hpp"

namespace tilework::detail::cpu {
namespace {

constexpr std::string_view too_large_for_patches = "a group's windows and filters do not fit in the cache";

/// The phases of a call, as all its candidates see them.
struct Phases {
    explicit Phases(const ConvProblem& whole)
        : direction(whole.direction), has_no_terms(whole.has_no_terms()), problems(phases_of(whole)) {
        for (const ConvProblem& phase : problems) {
            products.emplace_back(phase);
        }
    }

    Direction direction;
    bool has_no_terms;
    std::vector<ConvProblem> problems;
    std::deque<ConvProduct> products;
};

void describe_phases(const Phases& phases, std::vector<std::string>& notes) {
    if (phases.problems.size() > 1) {
        notes.push_back(
            text("the stride cuts the output into ", phases.problems.size(), " phases, which run in turn"));
    }
}

void describe_slices(std::int64_t slices, std::vector<std::string>& notes) {
    if (slices > 1) {
        notes.push_back(text("the sums are cut into ", slices, " slices, which are added in order"));
    }
}

/// Runs the GEMM's loops on a view of the windows.
class WindowedConv final : public ConvKernel {
public:
    WindowedConv(std::string_view target_name, std::vector<Blocking> blockings, const Phases& phases)
        : blockings_(std::move(blockings)) {
        const Multiplier& multiplier = *blockings_.front().multiplier;
        target = target_name;
        instruction = multiplier.instruction;
        notes.emplace_back("the windows are gathered as they are packed");
        describe_phases(phases, notes);
        if (std::ranges::any_of(phases.products, &ConvProduct::has_scattered_images)) {
            notes.emplace_back("neighbours in the windows are apart in memory, so they are copied singly; "
                               "contiguous images with their channels last are faster");
        }
        if (std::ranges::any_of(phases.products, &ConvProduct::has_scattered_others)) {
            notes.push_back(text(phases.direction == Direction::backward_weight ? "the second factor" : "w",
                                 " is copied an element at a time"));
        }
        if (std::ranges::any_of(phases.products, [](const ConvProduct& each) {
                return !has_contiguous_rows(each.gemm().d);
            })) {
            notes.emplace_back("the output is written an element at a time");
        }
        describe_slices(std::ranges::max(blockings_, {}, &Blocking::slices).slices, notes);
        describe_numbers(multiplier, phases.products.front().gemm(), notes);
    }

    void run(const ConvProblem& problem, Stream /*stream*/, void* /*workspace*/) const override {
        auto blocking = blockings_.begin();
        for (const ConvProblem& phase : phases_of(problem)) {
            const ConvProduct product(phase);
            run_gemm(*blocking++, product.gemm(), product.views());
        }
    }

private:
    /// One for each phase.
    std::vector<Blocking> blockings_;
};

void add_windowed(const InstructionSet& set, const Standing& standing, Variant variant,
                  const std::shared_ptr<const Phases>& phases, std::vector<ConvCandidate>& candidates) {
    const MicroKernel& micro =
        micro_kernel(*find_multiplier(set, phases->products.front().gemm(), variant), variant.method);
    if (micro.multiply == nullptr) {
        return;
    }
    ConvCandidate& candidate = candidates.emplace_back();
    candidate.name =
        kernel_name(set, variant.transposed ? "_conv_transposed" : "_conv", variant.method, micro);
    candidate.refusal = standing.ruled_out;
    std::vector<Blocking> blockings;
    double seconds = standing.surcharge;
    for (const ConvProduct& product : phases->products) {
        // A phase without taps only finishes sums of 0, which the thin methods cannot.
        const Variant own = product.gemm().k() == 0 && phases->products.size() > 1 ? Variant{} : variant;
        const Workload work = product.workload(own);
        if (candidate.refusal.empty()) {
            candidate.refusal = refusal(work, own.method);
        }
        if (!candidate.refusal.empty()) {
            return;
        }
        blockings.push_back(
            choose_blocking(*find_multiplier(set, product.gemm(), own), set.base->arithmetic, work, own));
        seconds += estimate_seconds(blockings.back(), work) + product.scattering_cycles() / cycles_per_second;
    }
    candidate.second_choice = standing.second_choice;
    candidate.seconds = seconds;
    candidate.make = [target = standing.target, blockings = std::move(blockings), phases] {
        return std::make_shared<WindowedConv>(target, blockings, *phases);
    };
}

/// Runs stencils on copies of patches.
class DirectConv final : public ConvKernel {
public:
    DirectConv(std::string_view target_name, const InstructionSet& set, std::vector<Patching> patchings,
               const Phases& phases)
        : arithmetic_(set.base->arithmetic), patchings_(std::move(patchings)) {
        const DType sums = std::ranges::max(patchings_, {}, [](const Patching& each) {
                               return each.arithmetic->element_bytes;
                           }).arithmetic->dtype;
        const Multiplier& multiplier =
            *std::ranges::find(set.base->multipliers, sums, &Multiplier::accumulator);
        target = target_name;
        instruction = multiplier.instruction;
        notes.push_back(text("it runs directly on copies of patches, with ",
                             patchings_.front().lanes == Lanes::groups ? "groups" : "pixels",
                             " in the lanes of a vector"));
        describe_phases(phases, notes);
        describe_slices(patchings_.front().slices, notes);
        describe_numbers(multiplier, phases.products.front().gemm(), notes);
    }

    void run(const ConvProblem& problem, Stream /*stream*/, void* /*workspace*/) const override {
        auto patching = patchings_.begin();
        for (const ConvProblem& phase : phases_of(problem)) {
            run_direct(*patching++, arithmetic_, phase);
        }
    }

private:
    std::span<const Arithmetic> arithmetic_;
    /// One for each phase.
    std::vector<Patching> patchings_;
};

std::string why_not_direct(const Phases& phases) {
    // With more, a product loads each input fewer times.
    constexpr std::int64_t most_filters = 16;
    // Far more than fit in the cache, and few enough that no size overflows and sums of bytes fit in i32.
    constexpr std::int64_t most_terms = 32768;
    if (phases.has_no_terms) {
        return "the inputs are empty";
    }
    for (const ConvProblem& phase : phases.problems) {
        if (phase.w.items() > most_filters) {
            return text("a group has more than ", most_filters, " filters");
        }
        if (phase.w.channels() * phase.w.points() > most_terms) {
            return std::string(too_large_for_patches);
        }
    }
    return {};
}

void add_direct(const InstructionSet& set, const Standing& standing, Lanes lanes,
                const std::shared_ptr<const Phases>& phases, std::vector<ConvCandidate>& candidates) {
    ConvCandidate& candidate = candidates.emplace_back();
    candidate.name = text("cpu_", set.name, "_conv_direct_", lanes == Lanes::groups ? "groups" : "pixels");
    candidate.refusal = standing.ruled_out.empty() ? why_not_direct(*phases) : standing.ruled_out;
    if (!candidate.refusal.empty()) {
        return;
    }
    std::vector<Patching> patchings;
    double seconds = standing.surcharge;
    for (const ConvProblem& phase : phases->problems) {
        const std::optional<Patching> patching = choose_patching(phase, set.base->arithmetic, lanes);
        if (!patching) {
            candidate.refusal = too_large_for_patches;
            return;
        }
        patchings.push_back(*patching);
        seconds += patching->cycles / cycles_per_second;
    }
    candidate.seconds = seconds;
    candidate.make = [target = standing.target, set, patchings = std::move(patchings), phases] {
        return std::make_shared<DirectConv>(target, set, patchings, *phases);
    };
}

void add_candidates(const InstructionSet& set, const Standing& standing,
                    const std::shared_ptr<const Phases>& phases, std::vector<ConvCandidate>& candidates) {
    const GemmProblem& first = phases->products.front().gemm();
    if (find_multiplier(set, first, {}) == nullptr) {
        candidates.push_back({text("cpu_", set.name),
                              standing.ruled_out.empty() ? why_unsuited(set, first) : standing.ruled_out});
        return;
    }
    for (const Variant variant : variants) {
        add_windowed(set, standing, variant, phases, candidates);
    }
    if (set.routines == set.base) {
        add_direct(set, standing, Lanes::groups, phases, candidates);
        add_direct(set, standing, Lanes::pixels, phases, candidates);
    }
}

} // namespace

std::vector<ConvCandidate> conv_candidates(const ConvProblem& problem, std::span<const InstructionSet> sets,
                                           const InstructionSet* requested) {
    const auto phases = std::make_shared<const Phases>(problem);
    return collect_candidates<ConvProblem>(sets, requested,
                                           [&](const auto& set, const auto& standing, auto& all) {
                                               add_candidates(set, standing, phases, all);
                                           });
}

} // namespace tilework::detail::cpu
