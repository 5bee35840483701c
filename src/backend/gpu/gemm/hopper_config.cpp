// Derives a Hopper kernel's paths and shared memory from the problem.
#include "backend/gpu/gemm/hopper_config.hpp"

#include <algorithm>
#include <limits>

#include "backend/gpu/gemm/folding.hpp"
#include "backend/gpu/gemm/selection.hpp"
#include "backend/gpu/gemm/window.hpp"
#include "backend/gpu/sources.hpp"
#include "backend/gpu/tensor_map.hpp"
#include "core/text.hpp"
#include "tilework/kernel/epilogue/resources.hpp"

namespace tilework::detail::gpu {
namespace {

/// With fewer the tensor cores starve, which costs more than staging an operand saves.
constexpr int fewest_stages = 3;

/// Widening is slower than the loads, so it should start early. With more weights than this on their way to
/// each block, the first ones arrive later.
constexpr int most_weight_bytes_in_flight = 64 * kernel::kibibyte;
constexpr int widest_deep_stage = 32;

/// About one of the two halves of L2. A larger operand would only push out what the next kernel could use.
constexpr double most_cached_bytes = 24e6;
/// Letting it leave L2 first saves an H200 up to 13% of a thin product's time, and an H100 nothing.
constexpr double least_rate_to_read_once = 4e12;

/// In instructions for each element. Past this, unrolling gains a few percent and doubles the time to
/// compile.
constexpr int longest_unrolled_epilogue = 6;
/// In a lane's instructions. Narrower pieces keep a long epilogue's loop this short, for the same reason.
constexpr int longest_piece = 640;
/// A wider piece would take more registers than the accumulator leaves.
constexpr int widest_piece = 64;
/// The address, the test against the edge, and the access itself.
constexpr int element_access_instructions = 8;
constexpr int reduction_instructions = 4;

// Registers, as ptxas needs them; the compilation tests check that kernels within these do not spill.
constexpr int mainloop_registers = 40;
constexpr int hooked_mainloop_registers = 30;
constexpr int widening_registers = 56;
constexpr int piece_loop_registers = 20;
constexpr int operand_registers = 4;
constexpr int direct_operand_registers = 10;
constexpr int sink_registers = 4;
constexpr int fold_registers = 12;
constexpr int selection_registers = 16;
constexpr int f64_registers = 40;

bool suits_gathering(const Matrix& matrix) {
    return (matrix.column_stride == 1 || matrix.columns == 1) && matrix.row_stride >= 0 &&
           bytes_of(matrix.dtype, matrix.row_stride) <= std::numeric_limits<std::uint32_t>::max();
}

} // namespace

HopperConfig::HopperConfig(const Gpu& gpu, const GemmProblem& problem, const Route& chosen_route,
                           kernel::HopperShape tile_shape, kernel::Coordinate cluster_shape,
                           Schedule chosen_schedule)
    // wgmma transposes only 16-bit operands in shared memory.
    : Mainloop(problem, chosen_route, chosen_schedule,
               {.can_load = tile_shape.gatherers > 0 ? suits_gathering : is_addressable,
                .allows_mn_major = size_in_bits(chosen_route.loaded.a) == 16}),
      shape(tile_shape), cluster(cluster_shape) {
    const Program& program = first_epilogue(problem);
    const std::vector<Sink> outputs = outputs_of(program, first_output(problem));
    epilogue.layout = shape.accumulator_layout();
    epilogue.warps = shape.consumer_warps();
    choose_stores(outputs, folds_output(program));
    if (program.nearest) {
        shape_selection(gpu, program.nearest->shortlists.count);
    }
    share_memory(gpu, program);
    shape_epilogue(program, outputs);
    spare_registers = std::max(spare_registers, hook_registers(problem));
    choose_caching(gpu, problem);
}

void HopperConfig::choose_caching(const Gpu& gpu, const GemmProblem& problem) {
    const Workload work = workload(problem);
    const kernel::Coordinate tile = tiling(gpu).tile;
    const auto is_read_once = [&](const Matrix& operand, bool has_one_reader) {
        const bool is_shared = operand.batch_stride == 0 && work.matrices > 1 && cut == Cut::none;
        const double bits = 1.0 * size_in_bits(operand.dtype) * static_cast<double>(operand.rows) *
                            static_cast<double>(operand.columns) *
                            (operand.batch_stride == 0 ? 1 : work.matrices);
        return has_one_reader && !is_shared && bits / 8 > most_cached_bytes &&
               gpu.memory_bytes_per_second > least_rate_to_read_once;
    };
    // One group may be far larger than the average.
    reads_a_once = is_read_once(problem.a, work.n <= tile.column && cut != Cut::columns);
    reads_b_once = is_read_once(problem.b, work.m <= tile.row && cut != Cut::rows);
}

bool HopperConfig::has_plain_pieces() const {
    return cut != Cut::columns && !epilogue.pairs_along(kernel::Axis::row);
}

void HopperConfig::choose_stores(const std::vector<Sink>& outputs, bool folded) {
    for (const Sink& output : outputs) {
        // The padding of split-K's partial sums absorbs what TMA writes past a row's end.
        const bool by_tma = output.is_store() && has_plain_pieces() && !folded &&
                            (schedule.splits > 1 || is_storable(output.matrix));
        // In the accumulator, eight lanes already lie along a column.
        const bool rearranged = output.is_store() && !by_tma && !epilogue.pairs_along(kernel::Axis::row) &&
                                !is_column_major(output.matrix);
        const bool in_vectors = folded && rearranged && has_whole_vectors(output.matrix);
        epilogue.stores.push_back(
            {.by_tma = by_tma,
             .rearranged = rearranged,
             .run = in_vectors ? kernel::vector_bytes / size_in_bytes(output.matrix.dtype) : 1});
    }
    epilogue.tma_buffer_bytes =
        kernel::store_buffer_bytes / (std::ranges::count_if(outputs, &Sink::is_store) > 1 ? 2 : 1);
}

int HopperConfig::stages_beside(const Gpu& gpu, int epilogue_bytes) const {
    return (gpu.target->shared_memory_bytes - kernel::first_stage_offset(epilogue_bytes)) / stage_bytes();
}

void HopperConfig::shape_selection(const Gpu& gpu, int count) {
    epilogue.nearest = {.rows = shape.rows / shape.warpgroups / kernel::warps_per_warpgroup,
                        .band = kernel::piece_rows,
                        .period = kernel::wgmma_rows,
                        .sharers = shape.teams,
                        .group_warps = shape.warpgroups * kernel::warps_per_warpgroup,
                        .capacity = list_capacity(count)};
    // The sink is too quick to hide a fetch, so the whole tile's operands are fetched ahead.
    epilogue.staged_columns = shape.columns * shape.rows / shape.warpgroups / kernel::wgmma_rows;
    if (stages_beside(gpu, epilogue.shared_bytes()) < fewest_stages) {
        epilogue.nearest->capacity = 0;
    }
}

void HopperConfig::share_memory(const Gpu& gpu, const Program& program) {
    for (const Matrix& operand : program.operands) {
        const bool is_column = operand.column_stride == 0 && operand.row_stride == 1;
        const int bytes = kernel::staged_operand_bytes({operand.row_stride != 0, operand.column_stride != 0},
                                                       size_in_bytes(operand.dtype), epilogue.staged_columns);
        const bool can_be_staged = is_column ? has_whole_vectors(transposed(operand)) && !epilogue.grouped
                                             : operand.column_stride == 1 && has_whole_vectors(operand);
        // A column costs few loads as it is, so it is not worth a stage.
        epilogue.staged.push_back(
            can_be_staged && !folds_operand(program, epilogue.staged.size()) && operand.dtype != DType::f64 &&
            has_plain_pieces() &&
            stages_beside(gpu, epilogue.shared_bytes() + epilogue.warps * bytes) >=
                (is_column ? stages_beside(gpu, epilogue.shared_bytes()) : fewest_stages));
        epilogue.staged_bytes += epilogue.staged.back() ? bytes : 0;
    }
    const auto weight_bytes = static_cast<int>(shape.rows * bytes_of(route.loaded.a, depth()));
    // Gathered elements pass through L1, which is what shared memory leaves.
    const int most_stages = gathers()  ? 2 * shape.gatherers
                            : widens() ? std::max(most_weight_bytes_in_flight / weight_bytes, fewest_stages)
                                       : kernel::max_stages;
    stages = std::min(most_stages, stages_beside(gpu, epilogue.shared_bytes()));
    if (gathers()) {
        // Each stage then has one writer. Two would be ordered only through the consumers' barriers, which
        // compute-sanitizer's racecheck reports as a race.
        stages -= stages % shape.gatherers;
    }
    // More than half keeps a second block off the multiprocessor. With dependent launch, blocks that start
    // early would otherwise pair up on the first free ones and leave others idle.
    shared_bytes = std::max(kernel::first_stage_offset(epilogue.shared_bytes()) + stages * stage_bytes(),
                            gpu.target->shared_memory_bytes / 2 + kernel::swizzle_period);
}

void HopperConfig::shape_epilogue(const Program& program, const std::vector<Sink>& outputs) {
    const bool in_f64 = program.real == DType::f64;
    int instructions = program.instructions();
    int columns = in_f64 ? kernel::piece_rows : widest_piece / (outputs.size() > 1 || epilogue.gated ? 2 : 1);
    spare_registers = mainloop_registers + (in_f64 ? f64_registers : 0) +
                      static_cast<int>(program.sinks.size()) * sink_registers +
                      (program.folding ? fold_registers : 0);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
        if (!outputs[i].is_store()) {
            instructions += outputs[i].is_reduction() ? reduction_instructions : 1;
            continue;
        }
        instructions += epilogue.stores[i].by_tma ? 0 : element_access_instructions / epilogue.stores[i].run;
        columns = std::min(columns, epilogue.tma_buffer_bytes / 2 / kernel::piece_rows /
                                        std::min(size_in_bytes(outputs[i].matrix.dtype), 4));
    }
    for (std::size_t i = 0; i < program.operands.size(); ++i) {
        if (folds_operand(program, i) || (!epilogue.staged[i] && program.operands[i].column_stride != 0)) {
            instructions += element_access_instructions;
            spare_registers += direct_operand_registers;
        } else if (program.operands[i].row_stride != 0) {
            spare_registers += operand_registers;
        }
    }
    epilogue.unrolled = instructions <= longest_unrolled_epilogue && !in_f64 && !epilogue.grouped;
    spare_registers += epilogue.unrolled ? 0 : piece_loop_registers;

    if (epilogue.nearest) {
        // The keys of a whole piece stay live while the sink inserts some.
        const bool has_room = shape.consumer_registers() - shape.accumulator_registers() >=
                              spare_registers + selection_registers + widest_piece / 4;
        columns = std::min(columns, has_room ? widest_piece : widest_piece / 2);
        spare_registers += selection_registers;
    }

    const auto registers = [&] {
        return epilogue.output_of({kernel::piece_rows, 0}).row * columns / kernel::warp_size;
    };
    while (columns > kernel::piece_rows &&
           (epilogue.output_of({shape.rows, shape.columns}).column % columns != 0 ||
            registers() * instructions > longest_piece)) {
        columns /= 2;
    }
    epilogue.piece_registers = registers();
}

int HopperConfig::hook_registers(const GemmProblem& problem) const {
    if (route.hook_depth == 0) {
        return 0;
    }
    const int parts =
        kernel::divide_up(depth(), route.hook_depth) * shape.rows / shape.warpgroups / kernel::wgmma_rows;
    // Each factor has an offset too, and those that lanes exchange need room to arrive in.
    const auto factors = [&](const std::optional<BlockScales>& scales, kernel::Axis axis) {
        const int places = has_uniform_scales(problem, axis)
                               ? 1
                               : epilogue.layout.piece(shape.columns / 2).registers.along(axis).size();
        const bool shared = places > kernel::most_own_factors;
        const int held = shared ? kernel::divide_up(shape.columns, kernel::warp_size) : places;
        return !scales ? 0 : (parts + 1) * held + (shared ? places : 0);
    };
    return (widens() ? widening_registers : hooked_mainloop_registers) + shape.columns / 2 +
           factors(problem.scale_a, kernel::Axis::row) + factors(problem.scale_b, kernel::Axis::column);
}

std::string HopperConfig::refusal(const Gpu& gpu) const {
    if (cluster_blocks() > gpu.processors) {
        return "the GPU is smaller than the cluster";
    }
    if (epilogue.nearest && cluster.column > 1) {
        return "the top-k sink needs each block to go along its rows alone";
    }
    const int half = b.major == kernel::Major::k ? kernel::piece_rows : kernel::panel_width;
    if (epilogue.pairs_along(kernel::Axis::column) && shape.columns % (2 * half) != 0) {
        return text("each half of a gated tile must be a multiple of ", half, " wide");
    }
    if (shape.consumer_registers() - shape.accumulator_registers() < spare_registers) {
        return "its accumulator leaves too few registers for this epilogue or these scales";
    }
    return stages < std::max(shape.gatherers, 2)
               ? "the epilogue leaves too little shared memory for its stages"
               : "";
}

std::string HopperConfig::shape_name() const {
    const char* roles = shape.teams > 1 ? "_pingpong" : shape.warpgroups > 1 ? "_cooperative" : "_single";
    return (widens()    ? "widening_"
            : gathers() ? "gathering_"
                        : "") +
           times(shape.rows, shape.columns) + roles;
}

std::string HopperConfig::name() const {
    return "hopper_" + shape_name() + "_cluster" + times(cluster.row, cluster.column) + "_" + schedule.name();
}

int HopperConfig::depth() const {
    // One swizzled row of A, unless that makes a stage of a wide B too large.
    const int of_a = kernel::swizzle_bytes * 8 / size_in_bits(route.loaded.a);
    return shape.columns > widest_deep_stage ? std::min(of_a, kernel::swizzle_bytes) : of_a;
}

int HopperConfig::stage_bytes() const {
    const auto bytes = [&](DType dtype) { return static_cast<int>(bytes_of(dtype, depth())); };
    return kernel::operand_stage_bytes(shape.rows, a.major, bytes(route.loaded.a)) +
           kernel::operand_stage_bytes(shape.columns, b.major, bytes(route.loaded.b));
}

Tiling HopperConfig::tiling(const Gpu& gpu) const {
    const int clusters = gpu.processors / cluster_blocks();
    return {.tile = epilogue.output_of({shape.rows * cluster.row, shape.columns * cluster.column}),
            .depth = depth(),
            .resident_workers = clusters,
            .most_workers = clusters,
            .teams = shape.teams};
}

std::string HopperConfig::instruction() const {
    const auto [x, y] = route.multiplied;
    return text("wgmma.m64n", shape.columns, "k", kernel::wgmma_depth_bytes / size_in_bytes(y),
                size_in_bits(y) == 16 ? "" : text(".", route.type_name(x), ".", route.type_name(y)));
}

std::vector<std::string> HopperConfig::notes(const GemmProblem& problem) const {
    std::vector<std::string> lines = {text(stages, " stages in ", shared_bytes, " bytes of shared memory")};
    if (gathers()) {
        lines.emplace_back("the inputs are loaded element by element, and not repacked; TMA needs contiguous "
                           "rows that start on multiples of 16 bytes");
    }
    const Program& program = first_epilogue(problem);
    for (std::size_t i = 0; i < epilogue.stores.size(); ++i) {
        if (folds_output(program)) {
            lines.push_back(text("the output's pixels have no one stride, so it is stored ",
                                 epilogue.stores[i].run > 1 ? "in vectors" : "element by element",
                                 ", not by TMA"));
        } else if (!epilogue.stores[i].by_tma &&
                   (i == 0 ? !program.nearest : program.sinks[i - 1].is_store())) {
            lines.push_back(
                text(i == 0 ? "the output" : "a further output", " is stored element by element; ",
                     route.swaps ? "this kernel makes it transposed"
                                 : "TMA needs contiguous rows that start and end on multiples of 16 bytes"));
        }
    }
    for (std::size_t i = 0; i < epilogue.staged.size(); ++i) {
        if (!epilogue.staged[i] && program.operands[i].column_stride != 0) {
            lines.push_back(text("operand ", i + 1, " of the epilogue is read element by element"));
        }
    }
    return lines;
}

Source HopperConfig::source() const {
    const auto view = [&](kernel::Axis axis, DType dtype, int extent, const OperandPath& path) {
        if (is_window(axis)) {
            return text(",\n    TmaWindowView<", route.type_name(dtype), ", ", extent, ", ",
                        major_name(path.major), ", ", window->axes(), ", ", window->box_bytes, ">");
        }
        return text(",\n    ",
                    epilogue.pairs_along(axis) ? "GatedTmaView<"
                    : gathers()                ? "GatheredView<"
                                               : "TmaView<",
                    route.type_name(dtype), ", ", extent, ", ", major_name(path.major),
                    widens() ? text(", ", depth(), ">") : ">");
    };
    return {text(entry_prefix(), "_", shape_name()),
            text(include("loop/hopper"), window ? include("loop/tma_window_view") : "",
                 gathers() ? include("loop/gathered_view") : "", namespace_line,
                 "using Loop = HopperLoop<\n    HopperShape{.rows = ", shape.rows,
                 ", .columns = ", shape.columns, ", .warpgroups = ", shape.warpgroups,
                 ", .teams = ", shape.teams, gathers() ? text(", .gatherers = ", shape.gatherers) : "", "}",
                 view(kernel::Axis::row, route.loaded.a, shape.rows, a),
                 view(kernel::Axis::column, route.loaded.b, shape.columns, b), ">;\n")};
}

LaunchShape HopperConfig::launch_shape(int workers) const {
    return {.blocks = static_cast<unsigned>(workers * cluster_blocks()),
            .threads = static_cast<unsigned>(shape.warps() * kernel::warp_size),
            .cluster_blocks = static_cast<unsigned>(cluster_blocks()),
            .shared_memory_bytes = static_cast<unsigned>(shared_bytes)};
}

void HopperConfig::add_arguments(ArgumentList& arguments, const Gpu& gpu, const Inputs& inputs) const {
    const auto operand = [&](const Matrix& stored, const OperandPath& path, int extent, int sharers,
                             bool once) {
        return tma_operand(*gpu.runtime, stored,
                           {path.major, extent, sharers, depth(), route.uses_tf32(), cut == Cut::k, once});
    };
    const kernel::Coordinate reach = epilogue.output_of({shape.rows, shape.columns});
    const auto add = [&]<class A, class B>(const A& of_a, const B& of_b) {
        arguments.add(kernel::HopperOperands<A, B>{
            .a = of_a, .b = of_b, .cluster = cluster, .stages = stages, .scales = inputs.scales});
    };
    const auto of_a = [&] { return operand(inputs.a, a, reach.row, cluster.column, reads_a_once); };
    const auto of_b = [&] { return operand(inputs.b, b, reach.column, cluster.row, reads_b_once); };
    if (gathers()) {
        add(view_of(inputs.a), view_of(inputs.b));
    } else if (inputs.window == nullptr) {
        add(of_a(), of_b());
    } else if (inputs.window->is_b) {
        add(of_a(), inputs.window->for_tma(*gpu.runtime, depth() / cluster.row, false));
    } else {
        add(inputs.window->for_tma(*gpu.runtime, shape.rows / cluster.column, route.uses_tf32()), of_b());
    }
}

} // namespace tilework::detail::gpu
