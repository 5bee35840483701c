// The kernels that the CPU offers for attention and its gradients.
#pragma once

#include "backend/backend.hpp"
#include "backend/cpu/instruction_sets.hpp"

namespace tilework::detail::cpu {

std::vector<AttentionCandidate> attention_candidates(const AttentionProblem& problem,
                                                     const InstructionSet& set);

} // namespace tilework::detail::cpu
