// Names, prices and describes the CPU's kernels for distances and neighbours.
#include "backend/cpu/distance/kernels.hpp"

#include "backend/cpu/candidates.hpp"
#include "backend/cpu/distance/pairwise.hpp"
#include "backend/cpu/distance/search.hpp"
#include "core/text.hpp"

namespace tilework::detail::cpu {
namespace {

class BlockedDistances final : public DistanceKernel {
public:
    BlockedDistances(std::string_view target_name, const Recipes& recipes, const DistanceProblem& problem)
        : recipes_(recipes) {
        const Recipe& first = recipes.first;
        target = target_name;
        instruction = first.blocking.multiplier->instruction;
        GemmProblem product = as_product(problem);
        if (problem.x.dtype == DType::f32 && !first.is_direct()) {
            product.precision = problem.precision;
        }
        describe_numbers(*first.blocking.multiplier, product, notes);
        if (first.map != kernel::RowMap::none) {
            notes.emplace_back("the rows are mapped as they are packed");
        }
        if (problem.indices) {
            notes.emplace_back("the nearest are chosen from each tile, and ranked by their distances in f64");
        }
        if (const std::optional<Recipe>& careful = recipes.careful) {
            const std::string how =
                text(careful->is_direct() ? "directly " : "", "in ", name(careful->real()));
            notes.push_back(problem.indices ? "where rounding hides their order, the search goes on " + how
                                            : "entries that cancel are computed again, " + how);
        }
    }

    void run(const DistanceProblem& problem, Stream /*stream*/, void* /*workspace*/) const override {
        (problem.indices ? run_search : run_pairwise)(recipes_, problem);
    }

private:
    Recipes recipes_;
};

std::string why_refused(const Recipe& recipe, const DistanceProblem& problem) {
    if (std::min(problem.neighbours(), problem.n()) > most_neighbours) {
        return text("a query wants ", problem.neighbours(), " neighbours, and the most is ", most_neighbours);
    }
    return std::string(
        refusal(workload_of(recipe, problem, problem.m(), problem.n()), recipe.blocking.variant.method));
}

/// The direct kernels compete only for a few rows, which are then read once, and in a few dimensions, where
/// many entries would cancel.
bool should_multiply(const DistanceProblem& problem) {
    constexpr std::int64_t many_rows = 32;
    constexpr std::int64_t many_dimensions = 8;
    return problem.formula().has_product_form() && std::min(problem.m(), problem.n()) >= many_rows &&
           problem.k() >= many_dimensions;
}

void add_candidates(const InstructionSet& set, const Standing& standing, const DistanceProblem& problem,
                    std::vector<DistanceCandidate>& candidates) {
    const std::size_t before = candidates.size();
    for (const bool direct : {false, true}) {
        for (const Method method : {Method::packed, Method::dot}) {
            const std::optional<Recipes> recipes = find_recipes(set, problem, direct, method);
            if (!recipes) {
                continue;
            }
            const Recipe& first = recipes->first;
            DistanceCandidate& candidate = candidates.emplace_back();
            candidate.name = kernel_name(set, direct ? "_direct" : "", method,
                                         micro_kernel(*first.blocking.multiplier, method));
            candidate.refusal = standing.ruled_out.empty() ? why_refused(first, problem) : standing.ruled_out;
            if (candidate.refusal.empty()) {
                candidate.second_choice = standing.second_choice || (direct && should_multiply(problem));
                candidate.seconds =
                    standing.surcharge + estimate_seconds(first, problem, problem.m(), problem.n());
                candidate.make = [target = standing.target, recipes = *recipes, &problem] {
                    return std::make_shared<BlockedDistances>(target, recipes, problem);
                };
            }
        }
    }
    if (candidates.size() == before) {
        const std::string unsuited =
            text(set.name, " has no instruction for this metric of ", name(problem.x.dtype));
        candidates.push_back(
            {text("cpu_", set.name), standing.ruled_out.empty() ? unsuited : standing.ruled_out});
    }
}

} // namespace

std::vector<DistanceCandidate> distance_candidates(const DistanceProblem& problem,
                                                   std::span<const InstructionSet> sets,
                                                   const InstructionSet* requested) {
    return collect_candidates<DistanceProblem>(sets, requested,
                                               [&](const auto& set, const auto& standing, auto& all) {
                                                   add_candidates(set, standing, problem, all);
                                               });
}

} // namespace tilework::detail::cpu
