// The CPU's kernel for softmax and the norms.
#pragma once

#include "backend/backend.hpp"
#include "backend/cpu/instruction_sets.hpp"
#include "ops/rows/problem.hpp"

namespace tilework::detail::cpu {

std::vector<RowCandidate> row_candidates(const RowProblem& problem, const InstructionSet& set);

} // namespace tilework::detail::cpu
