// Preloaded into the command, these stand in for kernels that return at once and write nothing.
#include "tilework/conv.hpp"
#include "tilework/gemm.hpp"

namespace tilework {

void Plan::run() const {}

void Plan::run(Stream /*stream*/, Workspace /*workspace*/) const {}

void gemm(const Plan& /*plan*/, const Tensor& /*a*/, const Tensor& /*b*/, const Tensor& /*d*/,
          const GemmOptions& /*options*/) {}

void conv(const Plan& /*plan*/, const Tensor& /*x*/, const Tensor& /*w*/, const Tensor& /*y*/,
          const ConvOptions& /*options*/) {}

} // namespace tilework
