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
