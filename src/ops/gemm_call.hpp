// A whole GEMM call, checked: the problems that a back end runs, and what is left to do beside them.
#pragma once

#include <vector>

#include "ops/gemm_batches.hpp"

namespace tilework::detail {

struct CheckedCall : RepeatedProblem {
    /// The reductions of an output with no elements, which no kernel for that output would write.
    std::vector<Tensor> zeroed = {};
};

/// `offsets` is null without groups. Throws InvalidArgument or Unsupported for what no device could run.
CheckedCall check_call(const Tensor& a, const Tensor& b, const Tensor* offsets, const Tensor& d,
                       const GemmOptions& options);

} // namespace tilework::detail
