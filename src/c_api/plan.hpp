// What a C caller's handle of a plan points to.
#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "c_api/status.hpp"
#include "tilework/plan.hpp"

struct tilework_plan { // NOLINT(readability-identifier-naming): the C API names it.
    explicit tilework_plan(tilework::Plan chosen) : plan(std::move(chosen)) {}

    tilework::Plan plan;
    /// Listing the rivals plans the call again, so that waits until they are asked for.
    mutable std::mutex rivals_lock;
    mutable std::vector<tilework::RejectedKernel> rivals;
    mutable std::vector<tilework_rejected_kernel> rival_views;
};

namespace tilework::detail::c_api {

/// `*plan` is null if `make_plan` throws.
template <class MakePlan>
tilework_status create_plan(tilework_plan** plan, const MakePlan& make_plan) {
    return guarded([&] {
        required(plan, "plan") = nullptr;
        *plan = new tilework_plan(make_plan());
    });
}

} // namespace tilework::detail::c_api
