// The kernels that run attention on a GPU.
#pragma once

#include "backend/backend.hpp"
#include "backend/gpu/attention/config.hpp"

namespace tilework::detail::gpu {

/// `launches` are the forward pass, or those over queries and over keys.
std::shared_ptr<const AttentionKernel> make_attention_kernel(const Gpu& gpu, const AttentionProblem& problem,
                                                             const std::vector<AttentionLaunch>& launches,
                                                             const std::string& note);

/// The threads' worth of work in merging the splits.
std::int64_t merge_work(const AttentionProblem& problem);

} // namespace tilework::detail::gpu
