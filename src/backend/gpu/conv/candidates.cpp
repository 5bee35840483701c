// Lists the convolution kernels for a problem.
#include "backend/gpu/conv/candidates.hpp"

namespace tilework::detail::gpu {

std::vector<ConvCandidate> conv_candidates(const Gpu& /*gpu*/, const ConvProblem& /*problem*/) {
    return {};
}

} // namespace tilework::detail::gpu
