// Configures, describes and launches the fragment mainloop.
#include "backend/gpu/gemm/fragment_config.hpp"

#include <algorithm>
#include <cmath>

#include "backend/gpu/gemm/selection.hpp"
#include "backend/gpu/gemm/window.hpp"
#include "backend/gpu/instructions.hpp"
#include "backend/gpu/sources.hpp"
#include "core/text.hpp"
#include "tilework/kernel/epilogue/resources.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::Instruction;

/// The GPU's own scheduler balances this many well. Blocks loop over any tiles beyond them.
constexpr int blocks_per_processor = 16;

/// What registers and shared memory let one multiprocessor hold.
constexpr int resident_blocks = 2;

} // namespace

FragmentConfig::FragmentConfig(const kernel::Target& target, const GemmProblem& problem,
                               const Route& chosen_route, kernel::FragmentShape tile_shape,
                               Schedule chosen_schedule)
    : Mainloop(problem, chosen_route, chosen_schedule, {.can_load = has_whole_vectors}), shape(tile_shape),
      pairing(problem.pairing), target_(&target) {
    shape_epilogue(problem);
}

void FragmentConfig::shape_epilogue(const GemmProblem& problem) {
    const Program& program = first_epilogue(problem);
    epilogue.layout = shape.accumulator_layout();
    // In the other atoms, lanes already lie along a row.
    const bool rearranges = shape.instruction == Instruction::mma_sync;
    for (const Sink& output : outputs_of(program, first_output(problem))) {
        StorePath& path = epilogue.stores.emplace_back();
        path.rearranged = rearranges && output.is_store() && !is_column_major(output.matrix);
        if (output.is_store() && cut != Cut::columns && has_whole_vectors(output.matrix)) {
            const int vector = kernel::vector_bytes / size_in_bytes(output.matrix.dtype);
            path.run = path.rearranged ? vector : std::min(vector, epilogue.layout.run_length());
        }
    }
    epilogue.warps = shape.warp_count();
    epilogue.staged.resize(program.operands.size());
    // 16×32 if that fits the buffer, so that a warp writes whole sectors of each row.
    const bool is_wide = (rearranges || shape.instruction == Instruction::fma) && program.real != DType::f64;
    epilogue.piece_registers = kernel::fragment_registers * (is_wide ? 2 : 1);
    if (epilogue.gated) {
        epilogue.piece_registers = std::clamp(epilogue.layout.half_run(), 1, epilogue.piece_registers);
    }
    if (program.nearest) {
        const int rows = shape.warp_tile().row;
        epilogue.nearest = {.rows = rows,
                            .band = rows,
                            .period = rows,
                            .sharers = shape.warps.column,
                            .group_warps = 1,
                            .capacity = list_capacity(program.nearest->shortlists.count)};
        epilogue.nearest->capacity =
            shared_bytes() > target_->shared_memory_bytes ? 0 : epilogue.nearest->capacity;
    }
}

std::string FragmentConfig::refusal(const Gpu& /*gpu*/) const {
    return shared_bytes() > target_->shared_memory_bytes
               ? "its stages leave too little shared memory for this epilogue"
               : "";
}

std::string FragmentConfig::name() const {
    return "fragment_" + std::string(kind_name(shape.instruction)) + "_" + times(shape.rows, shape.columns) +
           "_" + schedule.name();
}

std::string FragmentConfig::instruction() const {
    return instruction_name(*target_, shape.atom(), shape.element_bytes, route.type_name(route.multiplied.a),
                            route.type_name(route.multiplied.b));
}

std::vector<std::string> FragmentConfig::remarks() const {
    const auto [a_type, b_type] = route.multiplied;
    if (shape.instruction == Instruction::fma) {
        const DType widest =
            size_in_bits(route.loaded.a) < size_in_bits(route.loaded.b) ? route.loaded.b : route.loaded.a;
        if (best_instruction(*target_, widest) == Instruction::fma && pairing == kernel::Pairing::product) {
            return {text(target_->name, " has no matrix instruction that keeps the precision of ",
                         tilework::name(widest))};
        }
    } else if (shape.instruction == Instruction::wmma_repeated && !is_integer(a_type)) {
        return {"this WMMA can be inexact in the last places even where f32 holds the sum exactly"};
    } else if (target_->flushes_subnormals && shape.element_bytes == 2) {
        return {text(target_->name,
                     "'s matrix instructions take subnormal 16-bit inputs as zero; the fma kernels do not")};
    } else if (kernel::takes_u8_as_i8(shape.instruction, a_type == b_type) &&
               (a_type == DType::u8 || b_type == DType::u8)) {
        return {"u8 is multiplied as i8 less 128, and further products restore the exact sum"};
    }
    return {};
}

std::vector<std::string> FragmentConfig::notes(const GemmProblem& /*problem*/) const {
    std::vector<std::string> lines = remarks();
    lines.insert(lines.begin(), text(shape.stages, " stages in ", shared_bytes(), " bytes of shared memory"));
    const auto is_gathered = [&](const OperandPath& path, int bits) {
        return path.major == kernel::Major::mn && shape.instruction != Instruction::fma &&
               (shape.instruction != Instruction::mma_sync || (bits != 16 && bits != 64));
    };
    if (is_gathered(a, shape.a_bits) || is_gathered(b, shape.b_bits)) {
        lines.emplace_back(
            "an input whose K is not contiguous is read from shared memory element by element");
    }
    return lines;
}

Source FragmentConfig::source() const {
    const auto view = [&](DType loaded, DType multiplied, kernel::Axis axis, const OperandPath& path) {
        // For tf32x3 a pass has done the rounding. FMA takes the type of its sums.
        const std::string_view from = route.precision == Precision::tf32 ? "f32" : route.type_name(loaded);
        const std::string to = shape.instruction == Instruction::fma
                                   ? text("SumOf<", tilework::name(multiplied), ">")
                                   : text(route.type_name(multiplied));
        return text(",\n    ", is_window(axis) ? "WindowView<" : "StridedView<", from, ", shape, shape.",
                    axis == kernel::Axis::row ? "rows, " : "columns, ", major_name(path.major), ", ",
                    is_window(axis) ? text(window->axes())
                                    : text(std::boolalpha, axis == kernel::Axis::column && epilogue.gated),
                    ", ", to, ">");
    };
    const std::string_view kind = enumerator(shape.instruction);
    return {text(entry_prefix(), "_", kind, "_", times(shape.rows, shape.columns)),
            text(include("loop/fragment"), window ? include("loop/window_view") : "", namespace_line,
                 "constexpr FragmentShape shape{\n    .instruction = Instruction::", kind,
                 ", .element_bytes = ", shape.element_bytes, ", .lanes = ", shape.lanes,
                 ",\n    .rows = ", shape.rows, ", .columns = ", shape.columns, ", .depth = ", shape.depth,
                 ", .warps = {", shape.warps.row, ", ", shape.warps.column, "}, .stages = ", shape.stages,
                 ", .a_bits = ", shape.a_bits, ", .b_bits = ", shape.b_bits,
                 "};\nusing Loop = FragmentLoop<shape",
                 view(route.loaded.a, route.multiplied.a, kernel::Axis::row, a),
                 view(route.loaded.b, route.multiplied.b, kernel::Axis::column, b),
                 pairing == kernel::Pairing::product ? "" : ",\n    " + pairing_name(pairing), ">;\n")};
}

Tiling FragmentConfig::tiling(const Gpu& gpu) const {
    return {.tile = epilogue.output_of({shape.rows, shape.columns}),
            .depth = shape.depth,
            .resident_workers = gpu.processors * resident_blocks,
            .most_workers = gpu.processors * blocks_per_processor};
}

LaunchShape FragmentConfig::launch_shape(int workers) const {
    return {.blocks = static_cast<unsigned>(workers),
            .threads = static_cast<unsigned>(shape.threads()),
            .shared_memory_bytes = static_cast<unsigned>(shared_bytes())};
}

void FragmentConfig::add_arguments(ArgumentList& arguments, const Gpu& /*gpu*/, const Inputs& inputs) const {
    const auto add = [&]<class A, class B>(const A& of_a, const B& of_b) {
        arguments.add(kernel::FragmentOperands<A, B>{of_a, of_b, inputs.scales, inputs.exponent});
    };
    if (inputs.window == nullptr) {
        add(view_of(inputs.a), view_of(inputs.b));
    } else if (inputs.window->is_b) {
        add(view_of(inputs.a), inputs.window->for_threads());
    } else {
        add(inputs.window->for_threads(), view_of(inputs.b));
    }
}

double estimate_seconds(const Gpu& gpu, const GemmProblem& problem, const FragmentConfig& config) {
    constexpr double clocks_per_second = 1.7e9;
    constexpr double launch_seconds = 3e-6;
    // A block of K takes at least a trip to L2, shared among the stages in flight.
    constexpr double load_clocks = 600;
    // What one multiprocessor gets from L2.
    constexpr double bytes_per_clock = 32;

    const kernel::FragmentShape& shape = config.shape;
    const Workload work = config.workload(problem);
    const int splits = config.schedule.splits;
    const double tiles = work.tiles_down(shape.rows) * work.tiles_across(shape.columns) * work.matrices;
    const RunLoad runs = run_load(gpu, config, problem);
    const double waves = runs.tiles > 0            ? runs.tiles
                         : config.schedule.streams ? tiles / gpu.processors
                                                   : std::ceil(tiles * splits / gpu.processors);
    const double blocks = std::ceil(work.k / shape.depth / splits);
    // About half of the time of an asynchronous copy hides behind products.
    const double copy_clocks =
        shape.stage_bytes() / bytes_per_clock / (shape.copies_asynchronously(*gpu.target) ? 2 : 1);
    const double block_clocks = static_cast<double>(shape.rows) * shape.columns * shape.depth *
                                    kernel::instructions_of(config.pairing) /
                                    products_per_clock(shape.instruction, shape.element_bytes) +
                                copy_clocks;
    const double clocks = blocks * std::max(waves * block_clocks, load_clocks / (shape.stages - 1));
    const double outputs = work.m * work.n * work.matrices;
    const double parked = 2.0 * gpu.processors * resident_blocks * shape.rows * shape.columns;
    const double partial_bytes = 2 * size_in_bytes(problem.accumulator()) *
                                 (config.schedule.streams ? parked : (splits > 1 ? outputs * splits : 0));
    const double row_bits =
        work.m * size_in_bits(config.route.loaded.a) + work.n * size_in_bits(config.route.loaded.b);
    const double bytes = row_bits / 8 * work.k * work.matrices +
                         (runs.tiles > 0 ? 0 : outputs * size_in_bytes(problem.d.dtype));
    return runs.admission_seconds + launch_seconds * (partial_bytes > 0 ? 2 : 1) +
           std::hypot(clocks / clocks_per_second, bytes / gpu.memory_bytes_per_second) +
           partial_bytes / gpu.memory_bytes_per_second;
}

} // namespace tilework::detail::gpu
