// Builds the kernels' orders.
#include "backend/gpu/gemm/order.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace tilework::detail::gpu {
namespace {

using kernel::divide_up;

int count(std::int64_t extent, int step) {
    return static_cast<int>(divide_up<std::int64_t>(extent, step));
}

/// One wave of tiles reads least when it is square. This many tiles of `extent` make its side.
int square_band(const Tiling& tiling, int extent) {
    const double wave = static_cast<double>(tiling.resident_workers) * tiling.tile.row * tiling.tile.column;
    return std::max(static_cast<int>(std::lround(std::sqrt(wave) / extent)), 1);
}

kernel::GroupEnds ends_of(const GemmProblem& problem, std::int64_t total) {
    const Matrix ends = problem.groups.value_or(Groups{}).ends;
    return {static_cast<const kernel::i32*>(ends.data), ends.column_stride,
            static_cast<int>(problem.batches()), static_cast<int>(total)};
}

} // namespace

std::string_view Order::type_name() const {
    constexpr auto names = std::to_array<std::string_view>(
        {"TileOrder", "StreamOrder", "OutputGroupOrder", "DepthGroupOrder", "RunOrder"});
    return names.at(value.index());
}

void Order::add_to(ArgumentList& arguments) const {
    std::visit([&](const auto& order) { arguments.add(order); }, value);
}

double count_tiles(const GemmProblem& problem, Cut cut, kernel::Coordinate tile) {
    const auto batches = static_cast<double>(problem.batches());
    const double down = count(slab_extent(problem.m()), tile.row);
    const double across = count(slab_extent(problem.n()), tile.column);
    // Each group, and what follows the last, may end in a tile that is not full.
    return cut == Cut::rows      ? (down + batches) * across
           : cut == Cut::columns ? down * (across + batches)
                                 : down * across * batches;
}

kernel::RunOrder run_order(const Mainloop& loop, const Tiling& tiling, const GemmProblem& problem) {
    const int segments = loop.schedule.segments;
    return {.tile = tiling.tile,
            .tiles_down = count(problem.m(), tiling.tile.row),
            .segments = segments,
            .length = std::max(divide_up(count(problem.n(), tiling.tile.column), segments), tiling.teams),
            .k_blocks = count(loop.route.loaded_depth(problem.k()), tiling.depth)};
}

Order make_order(const Mainloop& loop, const Tiling& tiling, const GemmProblem& slab, std::int64_t k,
                 void* parking) {
    if (loop.schedule.segments > 0) {
        const kernel::RunOrder runs = run_order(loop, tiling, slab);
        return {runs, std::min(runs.size(), tiling.most_workers)};
    }
    const kernel::Coordinate tile = tiling.tile;
    const kernel::Coordinate tiles{count(slab.m(), tile.row), count(slab.n(), tile.column)};
    const int k_blocks = count(k, tiling.depth);
    if (loop.cut == Cut::rows || loop.cut == Cut::columns) {
        const bool rows = loop.cut == Cut::rows;
        return {kernel::OutputGroupOrder{.ends = ends_of(slab, rows ? slab.m() : slab.n()),
                                         .cut = rows ? kernel::Axis::row : kernel::Axis::column,
                                         .tile = tile,
                                         .other_tiles = rows ? tiles.column : tiles.row,
                                         .band = square_band(tiling, rows ? tile.row : tile.column),
                                         .k_blocks = k_blocks},
                static_cast<int>(std::min<double>(count_tiles(slab, loop.cut, tile), tiling.most_workers))};
    }
    const int bands = divide_up(tiles.row, square_band(tiling, tile.row));
    const kernel::TileOrder order(tile, tiles, divide_up(tiles.row, bands), k_blocks,
                                  std::min(loop.schedule.splits, k_blocks), static_cast<int>(slab.batches()));
    const int workers = std::min(order.size(), tiling.most_workers);
    if (loop.cut == Cut::k) {
        return {kernel::DepthGroupOrder{ends_of(slab, slab.k()), order, tiling.depth}, workers};
    }
    if (loop.schedule.streams) {
        return {kernel::StreamOrder(order, k_blocks, tiling.resident_workers, parking),
                tiling.resident_workers};
    }
    return {order, workers, order.splits()};
}

} // namespace tilework::detail::gpu
