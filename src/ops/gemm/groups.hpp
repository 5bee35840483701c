// The shapes and offsets of a grouped GEMM.
#pragma once

#include "ops/gemm/problem.hpp"
#include "ops/gemm/shapes.hpp"

namespace tilework::detail {

/// Throws InvalidArgument unless the tensors have one of the three forms.
GemmShape grouped_shape(const Tensor& a, const Tensor& b, const Tensor& offsets, bool gated);

/// Whether the tensor is G×M, for `axis` m, or G×N, for n, and the groups do not cut that axis.
bool has_row_per_group(const Tensor& tensor, const GemmShape& shape, Cut axis);

/// Reads the offsets, which must be in host memory, and throws unless they ascend within the axis.
void check_offsets(const GemmProblem& problem, const Groups& groups);

} // namespace tilework::detail
