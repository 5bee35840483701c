// What overrules the cost model: a remembered winner, and a pack where there is no compiler.
#pragma once

#include <vector>

#include "ops/call.hpp"

namespace tilework::detail {

struct Preferred {
    Offer offer;
    Preference preference;
};

/// `best_offer`, unless the request leaves the kernel open and one of those two says otherwise.
Preferred preferred_offer(const std::vector<Offer>& offers, const Request& request);

/// False if the kernel would void a documented error bound, and `wish` does not ask for its kind.
bool may_replace_default(const Offer& offer, std::string_view wish = "");

/// False if there are packs, they lack some of the offer's code, and nothing can compile it.
bool can_load(const Offer& offer, const Request& request);

} // namespace tilework::detail
