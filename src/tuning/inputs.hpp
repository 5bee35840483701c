// Makes up a problem's inputs: some on which a wrong kernel shows, and some on which times are typical.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "tuning/problem_line.hpp"

namespace tilework::detail {

enum class Role : std::uint8_t {
    output,
    /// Of a product. For verifying, most are 0 and the rest small integers, so sums are exact and small.
    factor,
    /// A small power of two, which scales or shifts a sum exactly.
    operand,
    normal,
    /// Positive, with rows that sum to about 1.
    probability,
    /// 0 or 1.
    truth,
    byte,
    /// Left to `complete_inputs`.
    index,
};

struct TensorUse {
    void*& data;
    DType dtype;
    Span span;
    Role role;
};

/// Always in the same order.
void for_each_use(AnyProblem& problem, const std::function<void(const TensorUse&)>& visit);

/// The terms of one of the problem's sums.
double depth_of(const AnyProblem& problem);

/// Fills host memory with random elements. Only factors differ `for_timing`.
void draw(std::span<std::byte> memory, DType dtype, Role role, double depth, bool for_timing,
          std::uint64_t seed);

/// Sets the inputs that cannot be random, in host memory: groups and sequences of even lengths, pages in
/// order, and the results that attention's gradients start from.
void complete_inputs(const AnyProblem& problem);

} // namespace tilework::detail
