// Cuts grids of equal extents into the fewest matrices that vector code reads well.
#include "backend/cpu/conv/boxes.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <tuple>
#include <utility>

namespace tilework::detail::cpu {
namespace {

void* address(const Grid& grid, const GridIndex& at) {
    const std::int64_t offset =
        std::inner_product(at.begin(), at.end(), grid.strides.begin(), std::int64_t{0});
    return static_cast<std::byte*>(grid.data) + bytes_of(grid.dtype, offset);
}

/// The matrices have their columns along a given axis. Their rows are along the one where the second grid is
/// contiguous, so that squares can be turned in registers, or else along the longest.
class Matrices {
public:
    Matrices(std::span<const Grid> grids, std::size_t columns)
        : grids_(grids), extents_(grids[0].extents), columns_(columns) {
        for (std::size_t axis = 0; axis < Grid::rank; ++axis) {
            while (extents_[axis] > 1 && absorb_another(axis)) {
            }
        }
        const auto merit = [&](std::size_t axis) {
            return std::tuple(axis != columns, extents_[axis] > 1 && grids[1].strides[axis] == 1,
                              extents_[axis]);
        };
        for (std::size_t axis = 1; axis < Grid::rank; ++axis) {
            rows_ = merit(axis) > merit(rows_) ? axis : rows_;
        }
    }

    [[nodiscard]] std::int64_t count() const {
        return Grid{.extents = extents_}.elements() / (extents_[rows_] * extents_[columns_]);
    }

    [[nodiscard]] Matrix of(std::size_t index, const GridIndex& at = {}) const {
        const Grid& grid = grids_[index];
        return {address(grid, at),  grid.dtype,          extents_[rows_],
                extents_[columns_], grid.strides[rows_], grid.strides[columns_]};
    }

    /// Calls `visit` with the place of each.
    template <class Visit>
    void for_each(Visit visit) const {
        GridIndex outer = extents_;
        outer[rows_] = outer[columns_] = 1;
        GridIndex at{};
        for (std::int64_t left = count(); left > 0; --left) {
            visit(at);
            for (std::size_t axis = Grid::rank; axis-- > 0;) {
                if (++at[axis] < outer[axis]) {
                    break;
                }
                at[axis] = 0;
            }
        }
    }

private:
    /// Lengthens the axis by one that continues it in every grid.
    bool absorb_another(std::size_t axis) {
        for (std::size_t other = 0; other < Grid::rank; ++other) {
            const auto continues = [&](const Grid& grid) {
                return grid.strides[other] == grid.strides[axis] * extents_[axis];
            };
            if (other != axis && other != columns_ && extents_[other] > 1 &&
                std::ranges::all_of(grids_, continues)) {
                extents_[axis] *= std::exchange(extents_[other], 1);
                return true;
            }
        }
        return false;
    }

    std::span<const Grid> grids_;
    GridIndex extents_;
    std::size_t columns_;
    std::size_t rows_ = 0;
};

std::array<Grid, 2> target_and_source(const Grid& from, const Grid& to) {
    return {Grid{to.data, to.dtype, from.extents, to.strides}, from};
}

std::size_t closest_axis(const Grid& grid) {
    const auto distance = [&](std::size_t axis) {
        return std::pair(grid.extents[axis] == 1, std::abs(grid.strides[axis]));
    };
    std::size_t closest = 0;
    for (std::size_t axis = 1; axis < Grid::rank; ++axis) {
        closest = distance(axis) < distance(closest) ? axis : closest;
    }
    return closest;
}

} // namespace

Grid box(Grid grid, const GridIndex& first, const GridIndex& extents) {
    grid.data = address(grid, first);
    grid.extents = extents;
    return grid;
}

void load_box(const Arithmetic& arithmetic, const Grid& from, const Grid& to, std::size_t lane_axis) {
    const std::array grids = target_and_source(from, to);
    const Matrices matrices(grids, lane_axis);
    matrices.for_each([&](const GridIndex& at) {
        const Matrix target = matrices.of(0, at);
        arithmetic.load(matrices.of(1, at), {target.data, target.row_stride});
    });
}

double moving_cycles(const Arithmetic& arithmetic, const Grid& from, const Grid& to, std::size_t lane_axis) {
    constexpr double start_matrix_cycles = 80;
    constexpr double copy_vector_cycles = 2;
    constexpr double turn_vector_cycles = 4;
    constexpr double start_gather_cycles = 15;
    const std::array grids = target_and_source(from, to);
    const Matrices matrices(grids, lane_axis);
    const Matrix matrix = matrices.of(1);
    const std::int64_t lanes = arithmetic.lanes;
    const std::int64_t vectors = (matrix.columns + lanes - 1) / lanes;
    const bool adjacent = matrix.column_stride == 1 || matrix.column_stride == 0;
    const std::int64_t copied = adjacent ? matrix.rows * (matrix.columns / lanes) : 0;
    const std::int64_t turned =
        !adjacent && matrix.row_stride == 1 ? matrix.rows / lanes * lanes * vectors : 0;
    const std::int64_t gathered = matrix.rows * vectors - copied - turned;
    return static_cast<double>(matrices.count()) *
           (start_matrix_cycles + static_cast<double>(copied) * copy_vector_cycles +
            static_cast<double>(turned) * turn_vector_cycles +
            static_cast<double>(gathered) * (start_gather_cycles + static_cast<double>(lanes)));
}

BoxEpilogue::BoxEpilogue(const Arithmetic& arithmetic, Program program, const ConvProblem& problem,
                         std::byte* scratch)
    : problem_(problem), program_(std::move(program)), epilogue_(arithmetic, program_, d_, scratch),
      parts_(problem.operands.size() + 2) {}

void BoxEpilogue::finish(const Grid& sums, const GridIndex& first) {
    parts_[0] = box(problem_.output(), first, sums.extents);
    parts_[1] = sums;
    for (std::size_t index = 0; index < problem_.operands.size(); ++index) {
        parts_[index + 2] = box(problem_.operands[index], first, sums.extents);
    }
    const Matrices matrices(parts_, closest_axis(parts_[0]));
    matrices.for_each([&](const GridIndex& at) {
        d_ = matrices.of(0, at);
        for (std::size_t index = 0; index < problem_.operands.size(); ++index) {
            program_.operands[index] = matrices.of(index + 2, at);
        }
        const Matrix part = matrices.of(1, at);
        epilogue_.finish({part, part}, {});
    });
}

} // namespace tilework::detail::cpu
