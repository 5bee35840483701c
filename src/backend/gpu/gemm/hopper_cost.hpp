// The cost model of the Hopper GEMM.
#pragma once

#include "backend/gpu/gemm/hopper_config.hpp"

namespace tilework::detail::gpu {

/// The seconds that all of the call's launches take when the inputs are not yet in L2.
double estimate_seconds(const Gpu& gpu, const GemmProblem& problem, const HopperConfig& config);

} // namespace tilework::detail::gpu
