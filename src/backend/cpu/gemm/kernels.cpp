// Names, prices and runs the CPU's GEMM kernels.
#include "backend/cpu/gemm/kernels.hpp"

#include <algorithm>
#include <string>

#include "backend/cpu/candidates.hpp"
#include "backend/cpu/gemm/cost.hpp"
#include "backend/cpu/gemm/run.hpp"
#include "core/text.hpp"

namespace tilework::detail::cpu {
namespace {

void describe_blocks(const Blocking& blocking, const GemmProblem& problem, std::vector<std::string>& notes) {
    const std::string a = blocking.variant.transposed ? "b" : "a";
    const std::string b = blocking.variant.transposed ? "a" : "b";
    const auto treatment = [](bool packed) { return packed ? " is packed" : " is read in place"; };
    const std::int64_t columns = typical_workload(problem, blocking.variant).n();
    const bool may_pack_a = packs_a(blocking, columns);
    const bool in_pieces = blocking.packs_b && blocking.variant.method != Method::packed;
    notes.push_back(
        text(a, treatment(may_pack_a), may_pack_a && !blocking.must_pack_a ? " if a thread reuses it" : ""));
    notes.push_back(text(b, in_pieces ? " is converted as it streams" : treatment(blocking.packs_b),
                         ", in blocks of up to ", std::min(blocking.columns, columns), " by ", blocking.depth,
                         " of k"));
    if (blocking.slices > 1) {
        notes.push_back(text("k is cut into ", blocking.slices, " slices, whose sums are added in order"));
    }
}

class BlockedGemm final : public GemmKernel {
public:
    BlockedGemm(std::string_view target_name, const Blocking& blocking, const GemmProblem& problem)
        : blocking_(blocking) {
        target = target_name;
        instruction = blocking.multiplier->instruction;
        describe_blocks(blocking, problem, notes);
        describe_numbers(*blocking.multiplier, problem, notes);
    }

    void run(const GemmProblem& problem, Stream /*stream*/, void* /*workspace*/) const override {
        run_gemm(blocking_, problem);
    }

private:
    Blocking blocking_;
};

void add_candidates(const InstructionSet& set, const Standing& standing, const GemmProblem& problem,
                    std::vector<GemmCandidate>& candidates) {
    const std::string& ruled_out = standing.ruled_out;
    if (find_multiplier(set, problem, {}) == nullptr) {
        candidates.push_back(
            {text("cpu_", set.name), ruled_out.empty() ? why_unsuited(set, problem) : ruled_out});
        return;
    }
    for (const Variant variant : variants) {
        const Multiplier& multiplier = *find_multiplier(set, problem, variant);
        const MicroKernel& micro = micro_kernel(multiplier, variant.method);
        if (micro.multiply == nullptr) {
            continue;
        }
        const Workload work = typical_workload(problem, variant);
        GemmCandidate& candidate = candidates.emplace_back();
        candidate.name = kernel_name(set, variant.transposed ? "_transposed" : "", variant.method, micro);
        candidate.refusal = ruled_out.empty() ? refusal(work, variant.method) : ruled_out;
        if (candidate.refusal.empty()) {
            const Blocking blocking = choose_blocking(multiplier, set.base->arithmetic, work, variant);
            candidate.second_choice = standing.second_choice;
            candidate.seconds = standing.surcharge + estimate_seconds(blocking, work);
            candidate.make = [target = standing.target, blocking, &problem] {
                return std::make_shared<BlockedGemm>(target, blocking, problem);
            };
        }
    }
}

} // namespace

std::vector<GemmCandidate> gemm_candidates(const GemmProblem& problem, std::span<const InstructionSet> sets,
                                           const InstructionSet* requested) {
    return collect_candidates<GemmProblem>(sets, requested,
                                           [&](const auto& set, const auto& standing, auto& all) {
                                               add_candidates(set, standing, problem, all);
                                           });
}

} // namespace tilework::detail::cpu
