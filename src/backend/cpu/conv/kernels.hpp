// The CPU's kernels for convolutions.
#pragma once

#include <span>
#include <vector>

#include "backend/backend.hpp"
#include "backend/cpu/instruction_sets.hpp"

namespace tilework::detail::cpu {

std::vector<ConvCandidate> conv_candidates(const ConvProblem& problem, std::span<const InstructionSet> sets,
                                           const InstructionSet* requested);

} // namespace tilework::detail::cpu
