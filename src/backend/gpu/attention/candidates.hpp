// The kernels that a GPU offers for attention and its gradients.
#pragma once

#include "backend/backend.hpp"
#include "backend/gpu/runtime.hpp"

namespace tilework::detail::gpu {

std::vector<AttentionCandidate> attention_candidates(const Gpu& gpu, const AttentionProblem& problem);

} // namespace tilework::detail::gpu
