// Runs a GPU kernel on host tensors.
#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace tilework::detail {

/// The problem with the strides and alignment that its copy on a device will have, and no addresses.
GemmProblem as_staged(GemmProblem problem);
ConvProblem as_staged(ConvProblem problem);
RowProblem as_staged(RowProblem problem);
AttentionProblem as_staged(AttentionProblem problem);

/// Copies the tensors to the device, runs the kernel, and has copied the output back on return.
/// The kernel must have been made for `as_staged(problem)`.
std::shared_ptr<const GemmKernel> with_staging(std::shared_ptr<const GemmKernel> kernel, Device device);
std::shared_ptr<const ConvKernel> with_staging(std::shared_ptr<const ConvKernel> kernel, Device device);
std::shared_ptr<const RowKernel> with_staging(std::shared_ptr<const RowKernel> kernel, Device device);
std::shared_ptr<const AttentionKernel> with_staging(std::shared_ptr<const AttentionKernel> kernel,
                                                    Device device);

/// If `staged`, the same candidates `with_staging`.
template <class Problem>
std::vector<Candidate<Problem>> staged_if(bool staged, Device device,
                                          std::vector<Candidate<Problem>> candidates) {
    if (!staged) {
        return candidates;
    }
    return converted<Problem>(std::move(candidates),
                              [device](std::shared_ptr<const KernelFor<Problem>> kernel) {
                                  return with_staging(std::move(kernel), device);
                              });
}

} // namespace tilework::detail
