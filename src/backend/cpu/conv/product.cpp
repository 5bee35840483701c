// Chooses the order of a window's terms, and folds the output into a matrix.
#include "backend/cpu/conv/product.hpp"

#include <algorithm>
#include <cstdlib>

namespace tilework::detail::cpu {
namespace {

constexpr Spatial one_point = {1, 1, 1};

bool has_channels_last(const Grid& grid) {
    const auto is_further = [&](std::size_t axis) {
        return grid.strides[axis] == 0 ||
               std::abs(grid.strides[axis]) > std::abs(grid.strides[Grid::channel]);
    };
    return grid.channels() > 1 && is_further(Grid::depth) && is_further(Grid::height) &&
           is_further(Grid::width);
}

/// Images with their channels first are read along their rows whatever the order, so then the filters decide.
const AxisOrder& term_order(const ConvProblem& problem) {
    return has_channels_last(problem.x) || has_channels_last(problem.w) ? channels_last : channels_first;
}

bool is_scattered(const std::optional<Windows>& windows) {
    if (!windows) {
        return false;
    }
    const Factor factor = windows->factor();
    return factor.is_gathered()
               ? !windows->has_adjacent_elements()
               : !has_contiguous_rows(factor.matrix) && !has_contiguous_rows(transposed(factor.matrix));
}

} // namespace

ConvProduct::ConvProduct(const ConvProblem& problem)
    : gemm_{.a = {},
            .b = {},
            .d = {},
            .epilogue = problem.epilogue,
            .memory = problem.memory,
            .precision = problem.precision} {
    const auto& [x, w, y] = std::tie(problem.x, problem.w, problem.y);
    const bool is_forward = problem.direction == Direction::forward;
    const AxisOrder& terms = term_order(problem);
    set_output(problem, is_forward ? pixel_order : terms, is_forward ? Grid::channel : Grid::item);

    const Matrix& d = gemm_.d;
    Factors both{{{.dtype = x.dtype, .rows = d.rows, .batches = d.batches}},
                 {{.dtype = (is_forward ? w : y).dtype, .columns = d.columns, .batches = d.batches}}};
    if (!problem.has_no_terms()) {
        const Factor unfolded =
            images_.emplace(x, spatial_extents(y), spatial_extents(w), problem.geometry, terms).factor();
        both =
            is_forward
                ? Factors{unfolded,
                          transposed(
                              others_.emplace(w, one_point, spatial_extents(w), Geometry{}, terms).factor())}
                : Factors{transposed(unfolded),
                          others_.emplace(y, spatial_extents(y), one_point, Geometry{}, terms).factor()};
    }
    gemm_.a = both.a.matrix;
    gemm_.b = both.b.matrix;
    views_ = {both.a.gathered.by, both.b.gathered.by, folds_.run < d.rows ? &folds_ : nullptr};
    if (d.rows > 1 && (d.columns == 1 || std::abs(d.row_stride) < std::abs(d.column_stride))) {
        gemm_ = transposed(std::move(gemm_));
        std::swap(views_.a, views_.b);
        folds_.of_rows = false;
    }
}

void ConvProduct::set_output(const ConvProblem& problem, const AxisOrder& order, std::size_t columns) {
    const Grid& output = problem.output();
    std::vector<const Grid*> grids = {&output};
    for (const Grid& operand : problem.operands) {
        grids.push_back(&operand);
    }
    folds_.strides.resize(grids.size());

    // Axes join the run for as long as they continue it in every grid.
    const std::size_t fastest = *std::find_if(order.begin(), order.end() - 1,
                                              [&](std::size_t axis) { return output.extents[axis] > 1; });
    std::int64_t rows = 1;
    std::size_t folded = 0;
    for (const std::size_t axis : order) {
        const std::int64_t extent = output.extents[axis];
        const auto continues = [&](const Grid* grid) {
            return grid->strides[axis] == grid->strides[fastest] * rows;
        };
        if (folded == 0 && (extent == 1 || std::ranges::all_of(grids, continues))) {
            folds_.run *= extent;
        } else {
            folds_.extents[folded] = extent;
            for (std::size_t index = 0; index < grids.size(); ++index) {
                folds_.strides[index][folded] = grids[index]->strides[axis];
            }
            ++folded;
        }
        rows *= extent;
    }
    for (std::size_t index = 0; index < grids.size(); ++index) {
        const Grid& grid = *grids[index];
        Matrix& matrix = index == 0 ? gemm_.d : gemm_.epilogue.operands[index - 1];
        matrix = {grid.data,
                  grid.dtype,
                  rows,
                  grid.extents[columns],
                  grid.strides[fastest],
                  grid.strides[columns],
                  grid.groups(),
                  grid.strides[Grid::group]};
    }
}

Workload ConvProduct::workload(Variant variant) const {
    Workload work = typical_workload(gemm_, variant, views_);
    // A few groups give threads as little to share as one.
    work.plain = true;
    return work;
}

double ConvProduct::scattering_cycles() const {
    constexpr double single_store_cycles = 4;
    constexpr double start_run_cycles = 10;
    const Matrix& d = gemm_.d;
    const std::int64_t run = folds_.of_rows ? d.columns : folds_.run;
    return static_cast<double>(d.batches * d.rows * d.columns) *
           (start_run_cycles / static_cast<double>(run) + (has_contiguous_rows(d) ? 0 : single_store_cycles));
}

bool ConvProduct::has_scattered_images() const {
    return is_scattered(images_);
}

bool ConvProduct::has_scattered_others() const {
    return is_scattered(others_);
}

} // namespace tilework::detail::cpu
