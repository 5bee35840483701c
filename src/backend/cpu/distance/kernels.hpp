// The CPU's kernels for distances and neighbours, as the planner sees them.
#pragma once

#include <vector>

#include "backend/backend.hpp"
#include "backend/cpu/instruction_sets.hpp"

namespace tilework::detail::cpu {

/// As `gemm_candidates`.
std::vector<DistanceCandidate> distance_candidates(const DistanceProblem& problem,
                                                   std::span<const InstructionSet> sets,
                                                   const InstructionSet* requested);

} // namespace tilework::detail::cpu
