// Many products of uneven size in one launch, as a mixture of experts needs.
#pragma once

#include "tilework/gemm.hpp"

namespace tilework {

// `offsets` is a vector of i32 on the tensors' device: where each of G groups ends. Groups may be empty. The
// ranks say which axis is cut:
//
//     A        B        D        cut
//     M×K      G×K×N    M×N      the rows of A and D
//     G×M×K    K×N      M×N      the columns of B and D
//     M×K      K×N      G×M×N    K
//
// Operands and scales broadcast against G×M×N, G×M×K and G×K×N, so they may differ by group. A `bias` or
// `scale_b` of G×N, and a `scale_a` of G×M, have a row for each group where their own matrix is not cut along
// that axis. Rows or columns after the last offset count as the last group's, with a product of 0. One scale
// for each group is G×1×1. Sums are refused, as are `gated` with the columns cut and block scales with K cut.

TILEWORK_API Dimensions grouped_gemm_shape(const Tensor& a, const Tensor& b, const Tensor& offsets,
                                           bool gated = false);

TILEWORK_API Plan plan_grouped_gemm(const Tensor& a, const Tensor& b, const Tensor& offsets, const Tensor& d,
                                    const GemmOptions& options = {});

TILEWORK_API void grouped_gemm(const Tensor& a, const Tensor& b, const Tensor& offsets, const Tensor& d,
                               const GemmOptions& options = {});

/// Runs `plan` on other tensors and numbers, under the same conditions as `gemm`.
TILEWORK_API void grouped_gemm(const Plan& plan, const Tensor& a, const Tensor& b, const Tensor& offsets,
                               const Tensor& d, const GemmOptions& options = {});

} // namespace tilework
