// Writes the source of a pass of attention, and gives each tensor its role in it.
#include "backend/gpu/attention/launch.hpp"

#include <algorithm>

#include "backend/gpu/instructions.hpp"
#include "backend/gpu/sources.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::AttentionPass;
using kernel::AttentionShape;
using kernel::qk;
using kernel::vo;

Source source_of(const AttentionProblem& problem, const AttentionShape& shape) {
    constexpr std::array passes = {"forward", "queries", "keys"};
    const char* pass = passes.at(static_cast<std::size_t>(shape.pass));
    const std::string entry = text("tilework_attention_", pass);
    const bool hopper = shape.is_hopper();
    std::vector<std::string> parameters = {"AttentionArguments arguments"};
    if (hopper) {
        parameters.emplace_back("AttentionMaps maps");
    }
    return {
        entry,
        text(include(hopper ? "attention/hopper_loop" : "attention/fragment_loop"), include("ops/attend"),
             namespace_line, std::boolalpha, "constexpr AttentionShape shape{.pass = AttentionPass::", pass,
             ", .instruction = Instruction::", enumerator(shape.instruction), ", .lanes = ", shape.lanes,
             ",\n    .rows = ", shape.rows, ", .warps = ", shape.warps, ", .block = ", shape.block,
             ", .stages = ", shape.stages, ", .depths = {", shape.depths[qk], ", ", shape.depths[vo],
             "}, .parts = ", shape.parts, ",\n    .vectors = ", shape.vectors, ", .biased = ", shape.biased,
             ", .paged = ", shape.paged, ", .overlaps = ", shape.overlaps,
             ", .takes_turns = ", shape.takes_turns, "};\n\n",
             entry_point(entry, "shape.threads()", parameters,
                         text("attend<", hopper ? "HopperAttention" : "FragmentAttention", ", shape, ",
                              name(problem.q.dtype), ", ", problem.mask ? name(problem.mask->dtype) : "void",
                              hopper ? ">(arguments, maps)" : ">(arguments)")))};
}

kernel::Divisor divisor(std::int64_t value) {
    return kernel::Divisor(static_cast<int>(std::max<std::int64_t>(value, 1)));
}

/// In words of 32 bits. Kernels read the low word of an i64.
std::int64_t word_stride(const Grid& grid, HeadAxis axis) {
    return grid.strides[axis] * (grid.dtype == DType::i64 ? 2 : 1);
}

kernel::Sequences sequences_of(const std::optional<Grid>& bounds, std::int64_t positions, bool packed) {
    return {bounds ? static_cast<const kernel::i32*>(bounds->data) : nullptr,
            bounds ? word_stride(*bounds, column_axis) : 0, static_cast<int>(positions), packed};
}

kernel::AttentionOrder order_of(const AttentionProblem& problem, const AttentionLaunch& launch) {
    const bool of_keys = launch.shape.pass == AttentionPass::keys;
    const auto queries = sequences_of(problem.query_bounds, problem.queries(), problem.packed_queries());
    const auto keys = sequences_of(problem.key_bounds, problem.keys(), problem.packed_keys);
    return {.rows = of_keys ? keys : queries,
            .columns = of_keys ? queries : keys,
            .sequences = static_cast<int>(problem.sequences),
            // Keys that serve no query head see nothing.
            .band = problem.heads() == 0 ? kernel::Band{0, -kernel::unlimited_reach}
                    : of_keys            ? problem.band.transposed()
                                         : problem.band,
            .slots = divisor(launch.slots),
            .heads = divisor(launch.heads),
            .splits = divisor(launch.splits),
            .group = divisor(problem.group()),
            .sharers = divisor(launch.sharers),
            .paired = launch.paired,
            .count = static_cast<int>(launch.count)};
}

kernel::PageTable page_table_of(const AttentionProblem& problem) {
    const Grid table = problem.page_table.value_or(Grid{});
    return {static_cast<const kernel::i32*>(table.data), word_stride(table, position_axis),
            word_stride(table, column_axis), divisor(problem.k.extents[position_axis]),
            static_cast<int>(problem.k.extents[batch_axis])};
}

/// Each pair is by kernel::Side.
struct Roles {
    std::array<std::optional<Grid>, 2> residents;
    std::array<Grid, 2> streams;
    std::array<std::optional<Grid>, 2> sums;
    std::optional<Grid> mask;
};

Roles roles_of(const AttentionProblem& problem, AttentionPass pass) {
    const auto& gradients = problem.gradients;
    if (!gradients) {
        return {{problem.q}, {problem.k, problem.v}, {std::nullopt, problem.o}, problem.mask};
    }
    if (pass == AttentionPass::queries) {
        return {{problem.q, gradients->o}, {problem.k, problem.v}, {gradients->q}, problem.mask};
    }
    return {{problem.k, problem.v},
            {problem.q, gradients->o},
            {gradients->k, gradients->v},
            problem.mask ? std::optional(exchanged(*problem.mask, position_axis, column_axis))
                         : std::nullopt};
}

kernel::HeadMap map_of(const Runtime& runtime, const Grid& grid, int box_rows) {
    const int element = size_in_bytes(grid.dtype);
    const auto moves = [&](HeadAxis axis) { return grid.strides[axis] != 0; };
    const auto extent = [&](HeadAxis axis) {
        return static_cast<std::uint64_t>(moves(axis) ? grid.extents[axis] : 1);
    };
    // An axis of one element has no stride, but the driver checks one.
    const auto stride = [&](HeadAxis axis) {
        return static_cast<std::uint64_t>((moves(axis) ? grid.strides[axis] : grid.extents[column_axis]) *
                                          element);
    };
    const int box_columns =
        (grid.dtype == DType::f32 ? kernel::vector_bytes : kernel::swizzle_bytes) / element;
    const TensorDescription tensor{
        .data = grid.data,
        .element_bytes = element,
        .rank = 5,
        .extents = {extent(column_axis), extent(position_axis), extent(head_axis), extent(batch_axis),
                    extent(position_axis)},
        .strides = {stride(position_axis), stride(head_axis), stride(batch_axis), stride(position_axis)},
        .box = {static_cast<std::uint32_t>(box_columns), static_cast<std::uint32_t>(box_rows), 1, 1, 1}};
    return {runtime.tensor_map(tensor), moves(head_axis) ? -1 : 0, moves(batch_axis) ? -1 : 0};
}

} // namespace

kernel::HeadView head_view(const std::optional<Grid>& grid) {
    if (!grid) {
        return {};
    }
    const auto& strides = grid->strides;
    return {grid->data, strides[batch_axis], strides[head_axis], strides[position_axis],
            strides[column_axis]};
}

AttentionPassKernel::AttentionPassKernel(const Gpu& gpu, const AttentionProblem& problem,
                                         const AttentionLaunch& launch)
    : gpu_(gpu), launch_(launch),
      shape_{.blocks = static_cast<unsigned>(launch.blocks),
             .threads = static_cast<unsigned>(launch.shape.threads()),
             .shared_memory_bytes = static_cast<unsigned>(launch.shape.shared_bytes())},
      function_(source_of(problem, launch.shape), gpu) {}

void AttentionPassKernel::run(const AttentionProblem& problem, const std::optional<Grid>& statistics,
                              Stream stream) const {
    if (launch_.count == 0) {
        return;
    }
    const AttentionShape& shape = launch_.shape;
    const Roles roles = roles_of(problem, shape.pass);
    kernel::AttentionArguments arguments{
        .order = order_of(problem, launch_),
        .residents = {head_view(roles.residents[qk]), head_view(roles.residents[vo])},
        .streams = {head_view(roles.streams[qk]), head_view(roles.streams[vo])},
        .sums = {head_view(roles.sums[qk]), head_view(roles.sums[vo])},
        .mask = head_view(roles.mask),
        .log_sums = head_view(problem.lse),
        .output = head_view(problem.o),
        .log_sum_gradients = head_view(problem.gradients ? problem.gradients->lse : std::nullopt),
        .statistics = head_view(statistics),
        .page_table = page_table_of(problem),
        .head_sizes = {static_cast<int>(problem.q.extents[column_axis]),
                       static_cast<int>(problem.v.extents[column_axis])},
        .scale = static_cast<float>(problem.scale)};
    // The kernels count whole statistics.
    for (kernel::i64* stride : {&arguments.statistics.batch_stride, &arguments.statistics.head_stride,
                                &arguments.statistics.position_stride}) {
        *stride /= sizeof(kernel::QueryStatistics) / sizeof(float);
    }
    if (!shape.is_hopper()) {
        function_.launch(shape_, stream, {argument(arguments)});
        return;
    }
    kernel::AttentionMaps maps{};
    for (const kernel::Side side : {qk, vo}) {
        if (const auto& resident = roles.residents[side]) {
            maps.residents[side] = map_of(*gpu_.runtime, *resident, shape.rows);
        }
        maps.streams[side] = map_of(*gpu_.runtime, roles.streams[side], shape.block);
    }
    if (statistics && shape.pass == AttentionPass::keys) {
        maps.statistics = map_of(*gpu_.runtime, *statistics, shape.block);
    }
    function_.launch(shape_, stream, {argument(arguments), argument(maps)});
}

} // namespace tilework::detail::gpu
