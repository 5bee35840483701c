// Verifies and times a problem's kernels, and picks the winner.
#pragma once

#include <vector>

#include "tilework/tuning.hpp"
#include "tuning/problem_line.hpp"

namespace tilework::detail {

/// The first offer is the default. The trials are in the order of a TuningResult's.
std::vector<KernelTrial> run_trials(const AnyProblem& problem, const DeviceInfo& device,
                                    const std::vector<Offer>& offers, const ProgressReport& progress);

/// After a fault such as an illegal address, a GPU fails all further work of the process.
bool is_lost(Device device);

/// Whether the rival is faster by more than the noise of either, and by enough to matter.
bool beats(const KernelTrial& rival, const KernelTrial& holder);

} // namespace tilework::detail
