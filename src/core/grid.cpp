// Parts of grids, and the matrices that they make.
#include "core/grid.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/footprint.hpp"

namespace tilework::detail {
namespace {

std::int64_t joint_extent(const Grid& grid, Axes axes) {
    std::int64_t extent = 1;
    for (const std::size_t axis : axes) {
        extent *= grid.extents[axis];
    }
    return extent;
}

} // namespace

Grid slice(Grid grid, std::size_t axis, std::int64_t first, std::int64_t count, std::int64_t step) {
    grid.data = advanced(grid.data, bytes_of(grid.dtype, first * grid.strides[axis]));
    grid.extents[axis] = count;
    grid.strides[axis] = count > 1 ? grid.strides[axis] * step : 0;
    return grid;
}

Grid exchanged(Grid grid, std::size_t one, std::size_t other) {
    std::swap(grid.extents[one], grid.extents[other]);
    std::swap(grid.strides[one], grid.strides[other]);
    return grid;
}

std::optional<std::int64_t> joint_stride(const Grid& grid, Axes axes) {
    std::int64_t stride = 0;
    std::int64_t inner = 1;
    for (auto axis = std::rbegin(axes); axis != std::rend(axes); ++axis) {
        if (grid.extents[*axis] <= 1) {
            continue;
        }
        if (inner == 1) {
            stride = grid.strides[*axis];
        } else if (grid.strides[*axis] != stride * inner) {
            return std::nullopt;
        }
        inner *= grid.extents[*axis];
    }
    return stride;
}

std::optional<Matrix> as_matrix(const Grid& grid, Axes batch, Axes rows, Axes columns) {
    const auto batch_stride = joint_stride(grid, batch);
    const auto row_stride = joint_stride(grid, rows);
    const auto column_stride = joint_stride(grid, columns);
    if (!batch_stride || !row_stride || !column_stride) {
        return std::nullopt;
    }
    return Matrix{grid.data,   grid.dtype,     joint_extent(grid, rows),  joint_extent(grid, columns),
                  *row_stride, *column_stride, joint_extent(grid, batch), *batch_stride};
}

Grid packed(const Grid& grid, void* data) {
    std::array<std::size_t, Grid::rank> order = {Grid::width,   Grid::height, Grid::depth,
                                                 Grid::channel, Grid::group,  Grid::item};
    std::ranges::stable_sort(order, {}, [&](std::size_t axis) { return std::abs(grid.strides[axis]); });
    Grid dense = grid;
    dense.data = data;
    std::int64_t stride = 1;
    for (const std::size_t axis : order) {
        if (grid.strides[axis] != 0) {
            dense.strides[axis] = std::exchange(stride, stride * grid.extents[axis]);
        }
    }
    return dense;
}

Tensor as_tensor(const Grid& grid) {
    return {grid.data, grid.dtype, Dimensions(grid.extents), Dimensions(grid.strides), Device{}};
}

Span span(const Grid& grid) {
    return Footprint(as_tensor(grid)).span();
}

} // namespace tilework::detail
