// The further outputs of a GEMM call.
#pragma once

#include <vector>

#include "ops/gemm_batches.hpp"
#include "ops/tensor_checks.hpp"

namespace tilework::detail {

/// Checks the shapes, types and places of those that the options give.
void check_sinks(const GemmOptions& options, const GemmShape& shape, TensorChecks& checks);

void add_sink(RepeatedProblem& call, Sink::Kind kind, int step, const MatrixStack& stack);

/// Adds amax and the sums, as far as the options ask for them, of one step's values.
void add_reductions(RepeatedProblem& call, int step, const GemmOptions& options, const GemmShape& shape);

/// The reductions that have elements, each with fewer axes than a tensor may have.
std::vector<Tensor> reduction_tensors(const GemmOptions& options);

} // namespace tilework::detail
