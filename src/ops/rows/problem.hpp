// Softmax or a norm, as back ends see it.
#pragma once

#include <concepts>
#include <optional>
#include <string_view>

#include "core/grid.hpp"
#include "tilework/kernel/ops/row_arguments.hpp"

namespace tilework::detail {

using kernel::RowFunction;

constexpr std::string_view name_of(RowFunction function) {
    return function == RowFunction::softmax      ? "softmax"
           : function == RowFunction::layer_norm ? "layer_norm"
                                                 : "rms_norm";
}

/// A grid's last axis runs along a row, and the others count the rows. All grids have the same extents, and
/// those with one element come first. Each output is exactly x or the residual, or apart from every input.
struct RowProblem {
    RowFunction function;
    Grid x;
    Grid y;
    std::optional<Grid> residual = std::nullopt;
    std::optional<Grid> sum = std::nullopt;
    std::optional<Grid> weight = std::nullopt;
    std::optional<Grid> bias = std::nullopt;
    /// One f32, in place of `scale`.
    std::optional<Grid> scale_tensor = std::nullopt;
    double scale = 1;
    double eps = 0;
    Device memory = {};

    [[nodiscard]] std::int64_t columns() const { return x.extents.back(); }
    [[nodiscard]] std::int64_t rows() const { return x.elements() / columns(); }
};

/// Calls `visit(grid, is_output)` for each that the problem has.
template <class Problem, class Visit>
    requires std::same_as<const Problem, const RowProblem>
void for_each_tensor(Problem& problem, Visit visit) {
    visit(problem.x, false);
    visit(problem.y, true);
    for (auto* grid :
         {&problem.residual, &problem.sum, &problem.weight, &problem.bias, &problem.scale_tensor}) {
        if (*grid) {
            visit(**grid, grid == &problem.sum);
        }
    }
}

} // namespace tilework::detail
