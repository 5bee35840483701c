// The GPU kernels for softmax and the norms.
#pragma once

#include "backend/backend.hpp"
#include "backend/gpu/runtime.hpp"
#include "ops/rows/problem.hpp"

namespace tilework::detail::gpu {

std::vector<RowCandidate> row_candidates(const Gpu& gpu, const RowProblem& problem);

} // namespace tilework::detail::gpu
