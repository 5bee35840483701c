// Numbers tiles by matrix, then by row, then by column.
#include "backend/cpu/gemm/tiling.hpp"

#include <algorithm>

#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {

using kernel::divide_up;

Range group_range(const GemmProblem& problem, std::int64_t group) {
    if (!problem.groups) {
        return {0, problem.k()};
    }
    const Matrix& ends = problem.groups->ends;
    const auto end_of = [&](std::int64_t index) -> std::int64_t {
        return index < 0 ? 0 : static_cast<const std::int32_t*>(ends.data)[index * ends.column_stride];
    };
    const std::int64_t limit = problem.groups->axis == Groups::Axis::m ? problem.m() : problem.k();
    const auto begin = std::clamp<std::int64_t>(end_of(group - 1), 0, limit);
    return {begin, std::clamp(end_of(group), begin, limit)};
}

Tiling::Tiling(const GemmProblem& problem, Extent tile)
    : problem_(problem), tile_(tile), across_(divide_up(problem.n(), tile.columns)),
      bands_(divide_up(problem.m(), tile.rows) * problem.batches()) {
    if (problem.groups && problem.groups->axis == Groups::Axis::m) {
        const std::int64_t last = problem.batches() - 1;
        for (std::int64_t group = 0; group <= last; ++group) {
            list_bands(group, group_range(problem, group), {0, problem.k()});
        }
        list_bands(last, {group_range(problem, last).end, problem.m()}, {});
        bands_ = std::ssize(listed_);
    }
}

void Tiling::list_bands(std::int64_t group, Range rows, Range k) {
    for (std::int64_t row = rows.begin; row < rows.end; row += tile_.rows) {
        listed_.push_back({{group, row}, {std::min(tile_.rows, rows.end - row)}, k});
    }
}

TileRange Tiling::operator[](std::int64_t index) const {
    const std::int64_t band = index / across_;
    TileRange tile;
    if (listed_.empty()) {
        const std::int64_t down = divide_up(problem_.m(), tile_.rows);
        tile.start = {band / down, band % down * tile_.rows};
        tile.extent.rows = std::min(tile_.rows, problem_.m() - tile.start.row);
        tile.k = group_range(problem_, tile.start.batch);
    } else {
        tile = listed_[band];
    }
    tile.start.column = index % across_ * tile_.columns;
    tile.extent.columns = std::min(tile_.columns, problem_.n() - tile.start.column);
    return tile;
}

} // namespace tilework::detail::cpu
