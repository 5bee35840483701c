// The GEMM kernels that a GPU offers.
#pragma once

#include <vector>

#include "backend/backend.hpp"
#include "backend/gpu/gemm/mainloop.hpp"

namespace tilework::detail::gpu {

using MainloopCandidate = Candidate<GemmProblem, Mainloop>;

/// K is not 0. Unless the problem `is_whole`, the kernel will also get smaller ones.
std::vector<MainloopCandidate> mainloop_candidates(const Gpu& gpu, const GemmProblem& problem, bool is_whole);

std::vector<GemmCandidate> gemm_candidates(const Gpu& gpu, const GemmProblem& problem);

} // namespace tilework::detail::gpu
