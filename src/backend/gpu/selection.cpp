// Sizes the top-k sink, and estimates what it adds to a product's time.
#include "backend/gpu/selection.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.hpp"

namespace tilework::detail::gpu {

using kernel::divide_up;

int list_capacity(int count) {
    constexpr std::array capacities = {16, 32, 80};
    const auto* found = std::ranges::lower_bound(capacities, count);
    return found == capacities.end() ? 0 : *found;
}

std::string nearest_type(DType real, const kernel::NearestShape& shape) {
    return text("Nearest<", name(real), ", NearestShape{", shape.rows, ", ", shape.band, ", ", shape.period,
                ", ", shape.sharers, ", ", shape.group_warps, ", ", shape.capacity, ", {", shape.piece.row,
                ", ", shape.piece.column, "}}>");
}

kernel::RunOrder run_order(const Mainloop& loop, const Tiling& tiling, const GemmProblem& problem) {
    const auto count = [](std::int64_t extent, int step) {
        return static_cast<int>(divide_up<std::int64_t>(extent, step));
    };
    const int segments = loop.schedule.segments;
    return {.tile = tiling.tile,
            .tiles_down = count(problem.m(), tiling.tile.row),
            .segments = segments,
            .length = std::max(divide_up(count(problem.n(), tiling.tile.column), segments), tiling.teams),
            .k_blocks = count(loop.route.loaded_depth(problem.k()), tiling.depth)};
}

RunLoad run_load(const Gpu& gpu, const Mainloop& loop, const GemmProblem& problem) {
    constexpr double seconds_per_piece = 0.15e-6;
    constexpr double seconds_per_heap_level = 0.04e-6;
    constexpr double global_memory_factor = 5;

    if (!loop.epilogue.nearest || !problem.epilogue.nearest) {
        return {};
    }
    const Tiling tiling = loop.tiling(gpu);
    const kernel::RunOrder order = run_order(loop, tiling, problem);
    const kernel::NearestShape shape = *loop.epilogue.nearest;
    const double count = problem.epilogue.nearest->shortlists.count;
    const double runs =
        std::ceil(static_cast<double>(order.size()) / std::min(tiling.resident_workers, gpu.processors));
    // In random order, the nth key of a row is admitted with probability count / n. At first every piece has
    // one.
    const double columns = static_cast<double>(order.length) * order.tile.column / shape.sharers;
    const double busy_columns =
        std::min(columns, count * shape.piece.column * std::min<double>(shape.piece.row, problem.m()));
    const double pieces = busy_columns / shape.piece.column * (1 + std::log(columns / busy_columns)) *
                          shape.rows / shape.piece.row;
    const double admission = seconds_per_piece + seconds_per_heap_level * std::log2(count) *
                                                     (shape.capacity == 0 ? global_memory_factor : 1);
    return {.tiles = runs * order.length, .admission_seconds = runs * pieces * admission};
}

} // namespace tilework::detail::gpu
