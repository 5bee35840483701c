// A convolution, checked and reduced to grids, and the simpler problems that it comes to.
#pragma once

#include <optional>
#include <vector>

#include "core/grid.hpp"
#include "ops/gemm/problem.hpp"

namespace tilework::detail {

/// Along each axis, tap t of the window of pixel p of y lies on pixel p × stride + t × dilation − padding of
/// x. Outside x are zeros. The padding may be negative, and that at the far end follows from y's extents.
struct Geometry {
    Spatial stride = {1, 1, 1};
    Spatial dilation = {1, 1, 1};
    Spatial padding = {};

    friend bool operator==(const Geometry&, const Geometry&) = default;
};

/// Which of y, x and w is the output. A transposed convolution is the data gradient of a plain one.
enum class Direction : std::uint8_t { forward, backward_data, backward_weight };

/// In each group, y(n, k, p) = Σ x(n, c, window of p at t) × w(k, c, t), or a gradient of that, with these
/// guarantees:
/// - The inputs have one type of f16, bf16, f32 and f64, or, except for the weight gradient, are i8 or u8.
///   Outputs and operands have the types that GemmProblem allows for them.
/// - The stride is 1 along an axis where y has one pixel, and the dilation where w has one tap.
/// - Every pointer is aligned to its element. The output overlaps nothing, but an operand may be exactly it.
/// - The epilogue has no sinks.
/// The inputs may be empty, and then the sums are 0. So may the output, but then no kernel is run.
struct ConvProblem {
    Direction direction = Direction::forward;
    Grid x;
    Grid w;
    Grid y;
    Geometry geometry;
    /// Of its operands, only the types count.
    Program epilogue;
    /// The epilogue's. Each has the output's extents.
    std::vector<Grid> operands;
    Device memory;
    /// The least that the caller accepts for f32 inputs; `f32` for all others.
    Precision precision = Precision::f32;

    [[nodiscard]] Grid& output() {
        return direction == Direction::forward ? y : direction == Direction::backward_data ? x : w;
    }
    [[nodiscard]] const Grid& output() const {
        return direction == Direction::forward ? y : direction == Direction::backward_data ? x : w;
    }
    [[nodiscard]] bool has_no_terms() const {
        return x.elements() == 0 || w.elements() == 0 || y.elements() == 0;
    }
};

/// Calls `visit` with x, w, y and each operand.
template <class Problem, class Visit>
void for_each_grid(Problem& problem, Visit visit) {
    visit(problem.x);
    visit(problem.w);
    visit(problem.y);
    for (auto& operand : problem.operands) {
        visit(operand);
    }
}

/// The problems, none a data gradient, that together write each element of the output once.
///
/// The pixels of a data gradient that are a stride apart meet the same taps. So each such phase is a forward
/// convolution of y with those taps reversed, and no zero is multiplied. A phase may have no taps at all.
/// Neighbouring phases with equal windows become further channels or groups of one problem, whose x then has
/// a group stride of 0. All phases have the same x but for that.
std::vector<ConvProblem> phases_of(const ConvProblem& problem);

/// The product that a convolution with one tap is, where its strides make the tensors matrices.
std::optional<GemmProblem> as_gemm(const ConvProblem& problem);

} // namespace tilework::detail
