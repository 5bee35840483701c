// Holds a kernel's output against the reference's.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "tilework/dtype.hpp"

namespace tilework::detail {

/// Fills an output before a run: with NaN, or with a number that results seldom are.
void poison(std::span<std::byte> memory, DType dtype);

/// Whether any element is neither poison nor NaN, so that a kernel which writes nothing would fail.
bool has_results(std::span<const std::byte> memory, DType dtype);

/// An element may be off by a step of its type, and by `share` of the sum of its own size and the usual size
/// of the others, which counts as at least `least_size`.
struct Slack {
    double share;
    double least_size = 0;
};

/// Both are host memory from an output's first element to its last, gaps included. Empty if all are right.
std::string first_difference(std::span<const std::byte> found, std::span<const std::byte> expected,
                             DType dtype, Slack slack);

} // namespace tilework::detail
