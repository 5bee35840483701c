// Runs GEMMs on GPUs.
#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "backend/gpu/gemm/mainloop.hpp"

namespace tilework::detail::gpu {

/// K is not 0.
std::shared_ptr<const GemmKernel> make_gemm(const Gpu& gpu, const GemmProblem& problem,
                                            std::shared_ptr<const Mainloop> loop);

/// K is 0, so D is the epilogue of zeros.
std::shared_ptr<const GemmKernel> make_epilogue_only(const Gpu& gpu, const GemmProblem& problem);

} // namespace tilework::detail::gpu
