// The reference for a GEMM. It shares no arithmetic with the library's kernels.
#pragma once

#include "tilework/gemm.hpp"
#include "verify/reference.hpp"

namespace tilework::cli {

/// Takes host tensors that `plan_gemm` has accepted. Covers every element, or a sample of a huge product.
/// The CPU is held to a tighter bound on FP8 sums than other sources of a result.
Reference gemm_reference(const Tensor& a, const Tensor& b, DType output, const GemmOptions& options,
                         bool from_cpu);

/// The options' epilogue, or their shorthands written out as one. It leaves out scales and the gate.
Expression full_epilogue(const GemmOptions& options);

} // namespace tilework::cli
