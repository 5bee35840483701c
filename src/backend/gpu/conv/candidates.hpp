// The convolution kernels that a GPU offers.
#pragma once

#include <vector>

#include "backend/backend.hpp"
#include "backend/gpu/runtime.hpp"

namespace tilework::detail::gpu {

std::vector<ConvCandidate> conv_candidates(const Gpu& gpu, const ConvProblem& problem);

} // namespace tilework::detail::gpu
