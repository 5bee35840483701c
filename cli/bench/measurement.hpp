// What a benchmark finds out about one kernel.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/synthetic.hpp"
#include "tilework/plan.hpp"
#include "verify/reference.hpp"

namespace tilework::cli {

struct Measurement {
    Plan plan;
    /// Whether this is the kernel that the planner picks.
    bool planned = false;
    Verdict verdict = {};
    /// An emulated device has none: its time says nothing about the GPU's.
    std::optional<Timing> timing = {};
};

/// Verifies and times the planner's choice among the kernels whose names hold `kernel`, or all of those,
/// fastest first. Throws Error if one is wrong.
std::vector<Measurement> measure(const Synthetic& problem, const DeviceInfo& device,
                                 const std::string& kernel, bool all_kernels);

} // namespace tilework::cli
