// A convolution's output and the operands of its epilogue, as matrices.
#pragma once

#include "ops/conv/problem.hpp"

namespace tilework::detail::gpu {

/// Whether the groups of the output are a batch of matrices, or all their channels are the columns of one.
enum class Grouping : std::uint8_t { batch, columns };

/// Whether the channels of all groups have one stride, in the output and in each operand.
bool has_channels_in_one_axis(const ConvProblem& problem);

/// A product over no K whose rows are the output's items and points, folded where they have no one stride.
GemmProblem finishing_of(const ConvProblem& problem, Grouping grouping = Grouping::batch);

/// The same, but the accumulator is read from `sums`, which has the output's extents.
GemmProblem finishing_of(ConvProblem problem, const Grid& sums);

} // namespace tilework::detail::gpu
