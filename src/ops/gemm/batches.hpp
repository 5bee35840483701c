// Reduces a call's batch axes to the one that back ends know, and loops over those that remain.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "ops/gemm/problem.hpp"
#include "ops/gemm/shapes.hpp"

namespace tilework::detail {

/// Every matrix that a problem can have has a number.
namespace slot {
inline constexpr std::size_t a = 0;
inline constexpr std::size_t b = 1;
inline constexpr std::size_t d = 2;
inline constexpr std::size_t scale_a = 3;
inline constexpr std::size_t scale_b = 4;
inline constexpr std::size_t ends = 5;
inline constexpr std::size_t first_operand = 6;
inline constexpr std::size_t first_sink = first_operand + max_epilogue_operands;
/// There are at most two halves of a pre-activation and three reductions.
inline constexpr std::size_t count = first_sink + 5;
} // namespace slot

/// Calls `visit(matrix, slot)` for each matrix of the problem.
template <class Problem, class Visit>
void for_each_matrix(Problem& problem, Visit visit) {
    visit(problem.a, slot::a);
    visit(problem.b, slot::b);
    visit(problem.d, slot::d);
    if (problem.scale_a) {
        visit(problem.scale_a->values, slot::scale_a);
    }
    if (problem.scale_b) {
        visit(problem.scale_b->values, slot::scale_b);
    }
    if (problem.groups) {
        visit(problem.groups->ends, slot::ends);
    }
    for (std::size_t index = 0; index < problem.epilogue.operands.size(); ++index) {
        visit(problem.epilogue.operands[index], slot::first_operand + index);
    }
    for (std::size_t index = 0; index < problem.epilogue.sinks.size(); ++index) {
        visit(problem.epilogue.sinks[index].matrix, slot::first_sink + index);
    }
}

struct BatchAxis {
    std::int64_t extent = 1;
    /// By slot.
    std::array<std::int64_t, slot::count> strides{};
};

/// A problem for each index of some further axes.
struct RepeatedProblem {
    GemmProblem problem;
    std::vector<BatchAxis> axes = {};

    /// Notes the stack's strides along the axes, which must still be its own, and returns its matrix.
    Matrix place(std::size_t slot, const MatrixStack& stack);

    /// dᵀ = bᵀ × aᵀ.
    void transpose();

    /// Moves what it can of the axes into the rows and the columns, and merges others.
    void collapse();

    /// Makes the longest axis the problem's own batch.
    void batch_longest_axis();

    [[nodiscard]] std::int64_t repeats() const;

    /// The problem with, for each matrix, the least alignment that any repeat has.
    [[nodiscard]] GemmProblem least_aligned() const;

    /// Calls `run` for each repeat in turn. A reduction continues where an earlier repeat has begun it.
    void for_each_repeat(const std::function<void(const GemmProblem&)>& run) const;
};

} // namespace tilework::detail
