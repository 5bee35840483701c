// Sizes the top-k sink, and estimates what it adds to a product's time.
#include "backend/gpu/gemm/selection.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "backend/gpu/gemm/order.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {

int list_capacity(int count) {
    constexpr std::array capacities = {16, 32, 80};
    const auto* found = std::ranges::lower_bound(capacities, count);
    return found == capacities.end() ? 0 : *found;
}

std::string nearest_type(DType real, const kernel::NearestShape& shape) {
    return text("Nearest<", name(real), ", NearestShape{", shape.rows, ", ", shape.band, ", ", shape.period,
                ", ", shape.sharers, ", ", shape.group_warps, ", ", shape.capacity, "}>");
}

RunLoad run_load(const Gpu& gpu, const Mainloop& loop, const GemmProblem& problem) {
    constexpr double seconds_per_round = 0.2e-6;
    constexpr double seconds_per_slot = 3e-9;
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
    // In random order, a row admits its nth key with probability count / n. Rows that are in different lanes
    // do so together while that happens in most pieces.
    const double columns = static_cast<double>(order.length) * order.tile.column / shape.sharers;
    const auto queries = static_cast<double>(problem.m());
    const double together =
        std::min<double>(loop.epilogue.layout.lanes.along(kernel::Axis::row).size(), queries);
    const double busy_columns = std::min(columns, count * together * loop.epilogue.piece().column);
    const double rounds =
        count * std::min<double>(shape.rows, queries) *
        ((1 + std::log1p(busy_columns / count)) / std::sqrt(together) + std::log(columns / busy_columns));
    const double round =
        (seconds_per_round + seconds_per_slot * count) * (shape.capacity == 0 ? global_memory_factor : 1);
    return {.tiles = runs * order.length, .admission_seconds = runs * rounds * round};
}

} // namespace tilework::detail::gpu
