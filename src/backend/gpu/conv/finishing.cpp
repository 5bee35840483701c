// Folds the axes of grids into the rows of matrices.
#include "backend/gpu/conv/finishing.hpp"

#include <algorithm>
#include <numeric>

#include "backend/gpu/gemm/folding.hpp"

namespace tilework::detail::gpu {
namespace {

using enum Grid::Axis;

Matrix matrix_of(const Grid& grid, Grouping grouping, std::optional<kernel::Fold>& fold) {
    const bool in_batch = grouping == Grouping::batch;
    Matrix matrix{.data = grid.data,
                  .dtype = grid.dtype,
                  .rows = grid.items() * grid.points(),
                  .columns = grid.channels() * (in_batch ? 1 : grid.groups()),
                  .column_stride =
                      in_batch ? grid.strides[channel] : joint_stride(grid, {group, channel}).value_or(0),
                  .batches = in_batch ? grid.groups() : 1,
                  .batch_stride = in_batch ? grid.strides[group] : 0};
    if (const auto stride = joint_stride(grid, {item, depth, height, width})) {
        matrix.row_stride = *stride;
        return matrix;
    }
    const auto extent = [&](Grid::Axis axis) {
        return kernel::Divisor(static_cast<int>(grid.extents[axis]));
    };
    fold = {.extents = {extent(width), extent(height), extent(depth)},
            .strides = {grid.strides[width], grid.strides[height], grid.strides[depth], grid.strides[item]}};
    for (const std::int64_t stride : fold->strides) {
        matrix.row_stride = std::gcd(matrix.row_stride, stride);
    }
    return matrix;
}

} // namespace

bool has_channels_in_one_axis(const ConvProblem& problem) {
    const auto joins = [](const Grid& grid) { return joint_stride(grid, {group, channel}).has_value(); };
    return joins(problem.output()) && std::ranges::all_of(problem.operands, joins);
}

GemmProblem finishing_of(const ConvProblem& problem, Grouping grouping) {
    Folding folding;
    const Matrix d = matrix_of(problem.output(), grouping, folding.d);
    const DType input = problem.x.dtype;
    GemmProblem product{.a = {.dtype = input, .rows = d.rows, .batches = d.batches},
                        .b = {.dtype = input, .columns = d.columns, .batches = d.batches},
                        .d = d,
                        .epilogue = problem.epilogue,
                        .memory = problem.memory};
    bool folds = folding.d.has_value();
    for (std::size_t index = 0; index < problem.operands.size(); ++index) {
        product.epilogue.operands[index] =
            matrix_of(problem.operands[index], grouping, folding.operands.emplace_back());
        folds = folds || folding.operands.back();
    }
    if (folds) {
        product.epilogue.folding = std::make_shared<const Folding>(std::move(folding));
    }
    return product;
}

GemmProblem finishing_of(ConvProblem problem, const Grid& sums) {
    for (Step& step : problem.epilogue.steps) {
        if (step.operation == Operation::accumulator) {
            step = {Operation::operand, {static_cast<int>(problem.operands.size())}};
        }
    }
    problem.operands.push_back(sums);
    problem.epilogue.operands.emplace_back();
    return finishing_of(problem);
}

} // namespace tilework::detail::gpu
