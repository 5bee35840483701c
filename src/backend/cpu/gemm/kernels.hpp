// The CPU's GEMM kernels, as the planner sees them.
#pragma once

#include <vector>

#include "backend/backend.hpp"
#include "backend/cpu/instruction_sets.hpp"

namespace tilework::detail::cpu {

/// Every variant of each of the sets. A `requested` one, if not null, rules out those that it does not
/// include.
std::vector<GemmCandidate> gemm_candidates(const GemmProblem& problem, std::span<const InstructionSet> sets,
                                           const InstructionSet* requested);

} // namespace tilework::detail::cpu
