// Cuts attention into pieces of work, and estimates their time from the rates of the hardware.
#include <algorithm>
#include <cmath>

#include "backend/gpu/attention/config.hpp"
#include "backend/gpu/instructions.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::AttentionPass;
using kernel::AttentionShape;
using kernel::divide_up;
using kernel::qk;
using kernel::vo;

constexpr double clocks_per_second = 1.7e9;
/// To find a tile, wait for its first loads and store it.
constexpr double tile_clocks = 3000;
constexpr double launch_seconds = 2e-6;
constexpr std::int64_t most_splits = 128;
/// HIP counts a launch's threads in 32 bits.
constexpr std::int64_t most_blocks = std::int64_t{1} << 22;

/// The blocks that a multiprocessor runs at once.
int blocks_together(const Gpu& gpu, const AttentionShape& shape) {
    constexpr int warps_with_all_registers = 8;
    return shape.is_hopper() ? 1
                             : std::min(gpu.target->shared_memory_bytes / shape.shared_bytes(),
                                        warps_with_all_registers / shape.warps);
}

/// The multiplications for each score.
double depth_of(const AttentionShape& shape) {
    double depth = 0;
    for (const kernel::Side side : {qk, vo}) {
        depth += (shape.has_scores(side) ? shape.depths[side] : 0) +
                 (shape.has_sums(side) ? shape.width(side) : 0);
    }
    return depth;
}

/// For one step of a block that has its multiprocessor to itself. Each warp of the fragment loop starts its
/// copies, multiplies and weighs, one after another.
double lone_step_clocks(const AttentionShape& shape) {
    constexpr double copy_clocks = 20;
    constexpr double weighing_clocks = 300;
    const double copies =
        1.0 * (shape.stream_bytes(qk) + shape.stream_bytes(vo)) / kernel::vector_bytes / shape.threads();
    const double products = depth_of(shape) * shape.block * shape.rows / shape.warps;
    return shape.is_hopper() ? 0
                             : copies * copy_clocks +
                                   8 * products / products_per_clock(shape.instruction, 2) + weighing_clocks;
}

/// A block's share of a multiprocessor that is full of such blocks, for one step.
double step_clocks(const Gpu& gpu, const AttentionShape& shape) {
    const double depth = depth_of(shape);
    const double scores = static_cast<double>(shape.rows) * shape.block;
    const double multiplying =
        scores * depth /
        products_per_clock(shape.instruction, shape.instruction == kernel::Instruction::fma ? 4 : 2);
    // A multiprocessor raises 16 scores in a clock, and each warp has a fixed cost for its rows.
    const double weighing = scores / 16 + 20.0 * shape.warps;
    if (shape.is_hopper()) {
        const double hidden =
            1 - 1.0 / (shape.roles().warpgroups + (shape.overlaps ? 1 : 0) + (shape.takes_turns ? 1 : 0));
        // From shared memory, wgmma reads its 64 rows again for each block, however short.
        const double reading = std::max(1.0, 0.5 + 40.0 / shape.block);
        return multiplying * reading + weighing - hidden * std::min(multiplying, weighing);
    }
    // Each warp reads the whole block, at 128 bytes a clock. Fewer than four warps leave cores idle.
    const double reading = shape.warps * shape.block * depth * 2 / 128;
    const double idle = std::max(1.0, 4.0 / (blocks_together(gpu, shape) * shape.warps));
    return (std::max(multiplying, reading) + weighing) * idle * (shape.vectors ? 1 : 4);
}

struct Extents {
    /// The mean lengths of the sequences.
    double rows;
    double columns;
    /// The mean number of columns that a tile sees.
    double seen;
    /// Whether some tiles see far more than others.
    bool is_uneven;
};

Extents extents_of(const AttentionProblem& problem, const AttentionLaunch& launch) {
    const auto sequences = static_cast<double>(std::max<std::int64_t>(problem.sequences, 1));
    double rows = static_cast<double>(problem.queries()) / (problem.packed_queries() ? sequences : 1);
    double columns = static_cast<double>(problem.keys()) / (problem.packed_keys ? sequences : 1);
    kernel::Band band = problem.band;
    if (launch.shape.pass == AttentionPass::keys) {
        std::swap(rows, columns);
        band = band.transposed();
    }
    const int length = static_cast<int>(std::ceil(rows));
    const int height = divide_up(launch.shape.rows, static_cast<int>(launch.sharers));
    const auto seen_from = [&](int first) {
        const kernel::Interval all{0, static_cast<int>(std::ceil(columns))};
        const kernel::Interval seen =
            band.between(length, all.end).seen_by_any({first, std::min(first + height, length)}, all);
        return std::max(seen.end - seen.begin, 0);
    };
    const int last = std::max(length - height, 0);
    const auto [least, most] = std::minmax({seen_from(0), seen_from(last)});
    return {rows, columns, (least + 2.0 * seen_from(last / 2) + most) / 4, most > 2 * least};
}

void count_work(const Gpu& gpu, const AttentionProblem& problem, const Extents& extents,
                AttentionLaunch& launch) {
    const AttentionShape& shape = launch.shape;
    const bool of_keys = shape.pass == AttentionPass::keys;
    const bool packed = of_keys ? problem.packed_keys : problem.packed_queries();
    const std::int64_t rows = (of_keys ? problem.keys() : problem.queries()) * launch.sharers;
    launch.heads = of_keys ? problem.key_heads() : problem.heads() / launch.sharers;
    launch.slots =
        packed ? rows / shape.rows + problem.sequences + 2 : divide_up<std::int64_t>(rows, shape.rows);
    const auto count = [&] {
        const double product = static_cast<double>(launch.slots) * static_cast<double>(launch.heads) *
                               static_cast<double>(launch.splits * shape.parts) *
                               static_cast<double>(packed ? 1 : problem.sequences);
        return static_cast<std::int64_t>(std::min(product, 2.0 * most_attention_work));
    };
    // Blocks that stay hide one tile's first loads behind the end of another. But their shares are fixed, so
    // pieces of unknown length are left to the hardware to hand out.
    const bool stays = shape.is_hopper() && !problem.packed_queries() && !problem.key_bounds;
    launch.paired = stays && extents.is_uneven && count() > gpu.processors;
    launch.slots = launch.paired ? divide_up<std::int64_t>(launch.slots, 2) : launch.slots;
    launch.count = count();
    launch.blocks = std::min(launch.count, stays ? gpu.processors : most_blocks);
}

double seconds_of(const Gpu& gpu, const AttentionProblem& problem, const Extents& extents,
                  const AttentionLaunch& launch) {
    const AttentionShape& shape = launch.shape;
    const auto splits = static_cast<double>(launch.splits);
    const auto sequences = static_cast<double>(problem.sequences);
    const double heads = sequences * static_cast<double>(launch.heads);
    const double streamed_heads =
        shape.pass == AttentionPass::keys ? static_cast<double>(problem.group()) : 1;
    // Where tiles differ, a last block is half empty on average, unless it ends where they do.
    const double blocks = extents.is_uneven
                              ? extents.seen / shape.block + (shape.rows % shape.block == 0 ? 0 : 0.5)
                              : std::ceil(extents.seen / shape.block);
    const double steps = (launch.splits > 1 ? std::ceil(blocks / splits) : blocks) * streamed_heads;
    const double halves = launch.paired ? 2 : 1;
    const double tiles = std::ceil(extents.rows * static_cast<double>(launch.sharers) / shape.rows / halves) *
                         heads * splits * shape.parts;
    const double together = blocks_together(gpu, shape);
    const double waves = std::ceil(tiles / (gpu.processors * together));
    const double sharing = std::min(std::ceil(tiles / gpu.processors), together);
    const double step = std::max(step_clocks(gpu, shape) * sharing, lone_step_clocks(shape));
    const double computing = waves * halves * (steps * step + tile_clocks) / clocks_per_second;

    // Memory is at its full rate only with its latency's worth of bytes in flight.
    constexpr double latency_seconds = 1.5e-6;
    const double row_bytes = 2.0 * (shape.depths[qk] + shape.depths[vo]);
    const double in_flight =
        std::min(tiles, gpu.processors * together) * std::max(shape.stages - 1, 1) * shape.block * row_bytes;
    const double rate = std::min(gpu.memory_bytes_per_second, std::max(in_flight, 1.0) / latency_seconds);
    const double moving =
        heads * streamed_heads * std::min(extents.columns, extents.seen + extents.rows) * row_bytes / rate;
    const double partial_bytes =
        8.0 * splits * heads * extents.rows * static_cast<double>(launch.sharers) * shape.depths[vo];
    const double merging =
        launch.splits > 1 ? launch_seconds * (1 + splits / 32) + partial_bytes / gpu.memory_bytes_per_second
                          : 0;
    return launch_seconds + std::max(computing, moving) + std::min(computing, moving) / 10 + merging;
}

} // namespace

AttentionLaunch cut_for(const Gpu& gpu, const AttentionProblem& problem, const AttentionShape& shape,
                        bool splits) {
    AttentionLaunch launch{shape};
    if (!shape.is_hopper() && shape.pass != AttentionPass::keys &&
        problem.queries() * problem.group() <= kernel::longest_sequence) {
        launch.sharers = std::max<std::int64_t>(problem.group(), 1);
    }
    const Extents extents = extents_of(problem, launch);
    const auto with_splits = [&](std::int64_t count) {
        launch.splits = count;
        count_work(gpu, problem, extents, launch);
        launch.seconds = seconds_of(gpu, problem, extents, launch);
        return launch;
    };
    if (!splits) {
        return with_splits(1);
    }
    AttentionLaunch best = with_splits(2);
    for (std::int64_t count = 3;
         count <= most_splits && static_cast<double>(count * shape.block) <= extents.seen;
         count += 1 + count / 8) {
        if (with_splits(count).seconds < best.seconds) {
            best = launch;
        }
    }
    return best;
}

} // namespace tilework::detail::gpu
