// The further outputs of a GEMM call.
#pragma once

#include <span>
#include <vector>

#include "ops/gemm/batches.hpp"
#include "ops/tensor_checks.hpp"

namespace tilework::detail {

/// A further output of any value in the epilogue. The graph rewriter makes these, and no others, beside D.
struct Tap {
    /// A store has D's shape, an amax one element, and column sums are one vector for the whole batch.
    Sink::Kind kind;
    Expression value;
    Tensor tensor;
};

inline constexpr std::size_t max_taps = 4;

/// Checks the shapes, types and places of the taps and of those that the options give.
void check_sinks(const GemmOptions& options, std::span<const Tap> taps, const GemmShape& shape,
                 TensorChecks& checks);

void add_sink(RepeatedProblem& call, Sink::Kind kind, int step, const MatrixStack& stack);

/// Adds amax and the sums, as far as the options ask for them, of one step's values.
void add_reductions(RepeatedProblem& call, int step, const GemmOptions& options, const GemmShape& shape);

/// The reductions that have elements, each with fewer axes than a tensor may have.
std::vector<Tensor> reduction_tensors(const GemmOptions& options, std::span<const Tap> taps);

} // namespace tilework::detail
