// Turns the options of a GEMM call into the steps and sinks of its epilogue.
#pragma once

#include "ops/gemm/batches.hpp"
#include "ops/gemm/scales.hpp"
#include "ops/gemm/sinks.hpp"

namespace tilework::detail {

/// What is known of a call before its epilogue.
struct EpilogueContext {
    const GemmOptions& options;
    const GemmShape& shape;
    const TensorChecks& checks;
    const MatrixStack& d;
    const FactorScale& scale_a;
    const FactorScale& scale_b;
    std::span<const Tap> taps;
};

/// In order: the scales that are constant along K, the shorthands or the free epilogue, and scale_d.
void add_epilogue(RepeatedProblem& call, const EpilogueContext& context);

} // namespace tilework::detail
