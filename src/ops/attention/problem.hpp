// Attention or its gradients, as back ends see them.
#pragma once

#include <cmath>
#include <concepts>
#include <optional>

#include "core/grid.hpp"
#include "tilework/kernel/attention/band.hpp"

namespace tilework::detail {

/// The axes of attention's grids. The two before them are for batches whose axes cannot be taken as one. A
/// kernel gets one element of those at a time, with the strides that tell how the others are aligned.
enum HeadAxis : std::uint8_t { batch_axis = 2, head_axis, position_axis, column_axis };

/// The batch of q, o and their like has an item for each sequence, or one for all if they are packed. So has
/// that of k and v, unless its items are pages. Outputs are apart from all else.
struct AttentionProblem {
    struct Gradients {
        Grid q;
        Grid k;
        Grid v;
        Grid o;
        std::optional<Grid> lse;
    };

    Grid q;
    Grid k;
    Grid v;
    Grid o;
    /// Its positions are queries and its columns keys.
    std::optional<Grid> mask = std::nullopt;
    /// It has one column.
    std::optional<Grid> lse = std::nullopt;
    /// These three hold integers along their columns. The table has a position for each sequence.
    std::optional<Grid> query_bounds = std::nullopt;
    std::optional<Grid> key_bounds = std::nullopt;
    std::optional<Grid> page_table = std::nullopt;
    /// With them, o and lse are inputs.
    std::optional<Gradients> gradients = std::nullopt;
    bool packed_keys = false;
    std::int64_t sequences = 0;
    /// Its rows are queries.
    kernel::Band band = {};
    double scale = 1;
    Device memory = {};

    [[nodiscard]] bool packed_queries() const { return query_bounds.has_value(); }
    [[nodiscard]] std::int64_t heads() const { return q.extents[head_axis]; }
    [[nodiscard]] std::int64_t key_heads() const { return k.extents[head_axis]; }
    /// The query heads for each key head.
    [[nodiscard]] std::int64_t group() const { return key_heads() == 0 ? 1 : heads() / key_heads(); }
    /// The most that a sequence can have.
    [[nodiscard]] std::int64_t queries() const { return q.extents[position_axis]; }
    [[nodiscard]] std::int64_t keys() const {
        return k.extents[position_axis] * (page_table ? page_table->extents[column_axis] : 1);
    }
    /// Whether scores must be scaled before they are compared.
    [[nodiscard]] bool is_biased() const {
        constexpr double least = 0x1p-100;
        return (mask && mask->dtype != DType::u8) || scale < least || scale > 1 / least;
    }
};

/// Calls `visit(grid, is_output)` for each that the problem has.
template <class Problem, class Visit>
    requires std::same_as<const Problem, const AttentionProblem>
void for_each_tensor(Problem& problem, Visit visit) {
    const bool forward = !problem.gradients;
    for (auto* grid : {&problem.q, &problem.k, &problem.v, &problem.o}) {
        visit(*grid, forward && grid == &problem.o);
    }
    for (auto* grid :
         {&problem.mask, &problem.lse, &problem.query_bounds, &problem.key_bounds, &problem.page_table}) {
        if (*grid) {
            visit(**grid, forward && grid == &problem.lse);
        }
    }
    if (auto& gradients = problem.gradients) {
        for (auto* grid : {&gradients->q, &gradients->k, &gradients->v, &gradients->o}) {
            visit(*grid, grid != &gradients->o);
        }
        if (gradients->lse) {
            visit(*gradients->lse, false);
        }
    }
}

/// An element of a grid of bounds or of the page table, which must be in host memory.
inline std::int64_t integer_at(const Grid& grid, std::int64_t column, std::int64_t position = 0) {
    const std::int64_t offset = position * grid.strides[position_axis] + column * grid.strides[column_axis];
    return grid.dtype == DType::i64 ? static_cast<const std::int64_t*>(grid.data)[offset]
                                    : static_cast<const std::int32_t*>(grid.data)[offset];
}

} // namespace tilework::detail
