// Fits attention's tiles to a target's registers and shared memory.
#include <algorithm>
#include <bit>

#include "backend/gpu/attention/config.hpp"
#include "backend/gpu/tensor_map.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::AttentionPass;
using kernel::AttentionShape;
using kernel::Instruction;
using kernel::qk;
using kernel::vo;

/// Half of a lane's registers.
constexpr int most_sum_registers = 128;

int sum_registers(const AttentionShape& shape) {
    const int columns =
        (shape.has_sums(qk) ? shape.width(qk) : 0) + (shape.has_sums(vo) ? shape.width(vo) : 0);
    return shape.rows / shape.warps * columns / shape.lanes;
}

/// For each column of a block.
double score_registers(const AttentionShape& shape) {
    return (shape.has_scores(vo) ? 2.0 : 1.0) * shape.rows / shape.warps / shape.lanes;
}

/// One warp with one atom's rows, whose sums are cut into as many parts as they need.
AttentionShape least_shape(const Gpu& gpu, const AttentionProblem& problem, AttentionPass pass,
                           Instruction instruction) {
    const auto padded = [](const Grid& grid) {
        return kernel::round_up(static_cast<int>(std::max<std::int64_t>(grid.extents[column_axis], 1)), 32);
    };
    const int lanes = gpu.target->family.wave_size;
    AttentionShape shape{.pass = pass,
                         .instruction = instruction,
                         .lanes = lanes,
                         .rows = kernel::row_atom(instruction, lanes).rows(),
                         .warps = 1,
                         .block = 0,
                         .stages = 1,
                         .depths = {padded(problem.q), padded(problem.v)},
                         .vectors = has_vector_rows(problem),
                         .biased = problem.is_biased(),
                         .paged = problem.page_table.has_value()};
    while (sum_registers(shape) > most_sum_registers) {
        // A part must start on a multiple of a power of two.
        shape.depths[qk] = shape.depths[vo] = static_cast<int>(
            std::bit_ceil(static_cast<unsigned>(std::max(shape.depths[qk], shape.depths[vo]))));
        shape.parts *= 2;
    }
    return shape;
}

/// Gives the shape as many stages as fit, and says whether those are enough.
bool fit_stages(AttentionShape& shape, int room, int least, int most) {
    for (shape.stages = most; shape.stages > least && shape.shared_bytes() > room;) {
        --shape.stages;
    }
    return shape.shared_bytes() <= room;
}

} // namespace

bool has_vector_rows(const AttentionProblem& problem) {
    constexpr int run = kernel::vector_bytes / 2;
    const auto fits = [](const Grid& grid) {
        const auto is_whole = [](std::int64_t count) { return count % run == 0; };
        return grid.elements() == 0 ||
               (grid.strides[column_axis] == 1 && is_whole(grid.extents[column_axis]) &&
                reinterpret_cast<std::uintptr_t>(grid.data) % kernel::vector_bytes == 0 &&
                std::all_of(grid.strides.begin(), grid.strides.end() - 1, is_whole));
    };
    const auto& gradients = problem.gradients;
    const bool mask_fits = !problem.mask || problem.mask->strides[column_axis] == 1 || problem.keys() <= 1;
    return mask_fits && fits(problem.q) && fits(problem.k) && fits(problem.v) && fits(problem.o) &&
           (!gradients ||
            (fits(gradients->q) && fits(gradients->k) && fits(gradients->v) && fits(gradients->o)));
}

std::string tma_obstacle(const AttentionProblem& problem) {
    if (!has_vector_rows(problem)) {
        return "TMA needs contiguous rows that start and end on multiples of 16 bytes, and a mask must be "
               "contiguous along the keys";
    }
    if (problem.page_table) {
        return "a block of TMA's cannot gather pages";
    }
    const auto fits = [](const Grid& grid) {
        const std::int64_t stride_limit = tma_stride_limit_bytes / size_in_bytes(grid.dtype);
        return grid.elements() > 0 && (grid.strides[position_axis] > 0 || grid.extents[position_axis] == 1) &&
               std::ranges::all_of(grid.strides,
                                   [&](std::int64_t stride) { return stride >= 0 && stride < stride_limit; });
    };
    return fits(problem.q) && fits(problem.k) && fits(problem.v) &&
                   (!problem.gradients || fits(problem.gradients->o))
               ? ""
               : "TMA needs tensors that have elements, and positions that ascend in memory";
}

std::vector<AttentionShape> hopper_shapes(const Gpu& gpu, const AttentionProblem& problem,
                                          AttentionPass pass) {
    struct Variant {
        int warpgroups;
        bool overlaps;
        bool takes_turns;
        int longest_block;
    };
    constexpr std::array<Variant, 10> variants = {{{2, true, true, 128},
                                                   {2, true, true, 192},
                                                   {2, true, true, 64},
                                                   {2, false, true, 128},
                                                   {2, true, false, 128},
                                                   {2, false, false, 128},
                                                   {3, true, true, 128},
                                                   {3, false, true, 128},
                                                   {3, false, true, 192},
                                                   {1, true, false, 128}}};
    const bool forward = pass == AttentionPass::forward;
    // Addresses, counters and each row's statistics; a mask's addresses and loads need more.
    const int other_registers = (forward                          ? 32
                                 : pass == AttentionPass::queries ? 36
                                                                  : 40) +
                                (problem.mask ? 32 : 0);
    // Over keys, each column has its statistics in registers too.
    const int longest = pass == AttentionPass::keys ? 64 : forward && !problem.mask ? 192 : 128;
    std::vector<AttentionShape> shapes;
    for (const Variant& variant : variants) {
        AttentionShape shape = least_shape(gpu, problem, pass, Instruction::wgmma);
        shape.warps = variant.warpgroups * kernel::warps_per_warpgroup;
        shape.rows = variant.warpgroups * kernel::wgmma_rows;
        // Over keys, two sums leave other warpgroups time enough to weigh, and overlapping only costs.
        shape.overlaps = variant.overlaps && (pass != AttentionPass::keys || variant.warpgroups == 1);
        shape.takes_turns = variant.takes_turns;
        // While it overlaps, a warp also holds the step before, rounded.
        const double rounded = !shape.overlaps ? 0 : pass == AttentionPass::keys ? 0.5 : 0.25;
        const int room = shape.roles().consumer_registers() - other_registers - sum_registers(shape);
        // Where both products read a stream, overlapped steps hold two of its stages.
        const int least_stages = shape.overlaps && !forward ? 3 : 2;
        shape.block = std::min(variant.longest_block, longest);
        while (shape.block >= 32 && (shape.block * (score_registers(shape) + rounded) > room ||
                                     !fit_stages(shape, gpu.target->shared_memory_bytes, least_stages, 4))) {
            shape.block = forward ? shape.block - 16 : shape.block / 2;
        }
        if (shape.block >= 32 && std::ranges::find(shapes, shape) == shapes.end()) {
            shapes.push_back(shape);
        }
    }
    return shapes;
}

std::vector<AttentionShape> fragment_shapes(const Gpu& gpu, const AttentionProblem& problem,
                                            AttentionPass pass, Instruction instruction) {
    const AttentionShape least = least_shape(gpu, problem, pass, instruction);
    const bool asynchronous = least.vectors && gpu.target->has_async_copy();
    const int shortest = std::max(least.atom().depth(), 16);
    const bool is_nvidia = instruction == Instruction::mma_sync;
    std::vector<AttentionShape> shapes;
    for (const auto& [warps, atoms] : {std::pair(4, 2), std::pair(4, 1), std::pair(2, 1), std::pair(1, 1)}) {
        AttentionShape shape = least;
        shape.warps = warps;
        shape.rows = warps * atoms * least.rows;
        // Two atoms high, a warp reads shared memory half as often. Two warps serve only where four do not
        // fit.
        if ((atoms > 1 && (!asynchronous || sum_registers(shape) > most_sum_registers)) ||
            (warps == 2 && !shapes.empty())) {
            continue;
        }
        const int room =
            (is_nvidia && !problem.mask ? 64 : 32) / (sum_registers(shape) > most_sum_registers / 2 ? 2 : 1);
        // A lone warp needs other blocks beside it, and more loads in flight.
        shape.block = warps == 1 ? std::max(32 * 128 / std::max(shape.pitch(qk), 128), shortest) : 64;
        const int stages = !asynchronous ? 1 : warps == 1 ? 3 : 2;
        const auto fits = [&] {
            return fit_stages(shape, gpu.target->shared_memory_bytes, std::min(stages, 2), stages);
        };
        while (shape.block > shortest && (shape.block * score_registers(shape) > room || !fits())) {
            shape.block /= 2;
        }
        if (fits()) {
            shapes.push_back(shape);
        }
    }
    return shapes;
}

} // namespace tilework::detail::gpu
