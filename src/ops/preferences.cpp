// This runs once for each problem and thread, so it may take locks and read files.
#include "ops/preferences.hpp"

#include <algorithm>

#include "backend/gpu/function_sources.hpp"
#include "jit/loaded_packs.hpp"
#include "ops/planner.hpp"
#include "tuning/problem_line.hpp"
#include "tuning/winners.hpp"

namespace tilework::detail {

bool may_replace_default(const Offer& offer, std::string_view wish) {
    // The rounding errors of a direct sum grow with K, and nothing checks or repairs them.
    constexpr std::string_view direct = "direct";
    constexpr std::int64_t deepest_direct_sum = 16'000;
    if (offer.name.find(direct) == std::string::npos || wish.find(direct) != std::string_view::npos) {
        return true;
    }
    const AnyProblem problem = parse_problem(offer.problem_line());
    const auto* distances = std::get_if<DistanceProblem>(&problem);
    // Only the metrics that cancel have a bound that does not grow with K.
    return distances == nullptr || !distances->formula().cancels() || distances->k() <= deepest_direct_sum;
}

bool can_load(const Offer& offer, const Request& request) {
    if (!request.target.empty() || uses_host_memory(request.device) || !jit::has_packs()) {
        return true;
    }
    const std::shared_ptr<const Kernel> made = offer.make();
    const kernel::Target& target = find_target(made->target);
    return std::ranges::all_of(gpu::sources_of(*made),
                               [&](const std::string& source) { return jit::is_packed(source, target); }) ||
           jit::has_compiler(target);
}

Preferred preferred_offer(const std::vector<Offer>& offers, const Request& request) {
    Offer best = best_offer(offers, request);
    if (!request.kernel.empty() || !request.target.empty()) {
        return {std::move(best), Preference::requested};
    }
    if (has_winners()) {
        const Offer* winner = winner_among(offers, kind_of(describe(request.device)));
        if (winner != nullptr && can_load(*winner, request)) {
            return {*winner, Preference::tuned};
        }
    }
    if (!can_load(best, request)) {
        for (Offer& other : ranked(offers)) {
            if (other.refusal.empty() && may_replace_default(other) && can_load(other, request)) {
                return {std::move(other), Preference::packed};
            }
        }
    }
    return {std::move(best), Preference::requested};
}

} // namespace tilework::detail
