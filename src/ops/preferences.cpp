// This runs once for each problem and thread, so it may take locks and read files.
#include "ops/preferences.hpp"

#include <algorithm>

#include "backend/gpu/function_sources.hpp"
#include "jit/loaded_packs.hpp"
#include "ops/planner.hpp"
#include "tuning/winners.hpp"

namespace tilework::detail {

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
            if (other.refusal.empty() && can_load(other, request)) {
                return {std::move(other), Preference::packed};
            }
        }
    }
    return {std::move(best), Preference::requested};
}

} // namespace tilework::detail
