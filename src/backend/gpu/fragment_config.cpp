// Configures, describes and launches the fragment mainloop.
#include "backend/gpu/fragment_config.hpp"

#include <algorithm>
#include <cmath>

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
    : Mainloop(problem, chosen_route, chosen_schedule, {.can_load = has_whole_vectors}), shape(tile_shape) {
    shape_epilogue(problem);
    const DType input_type = route.multiplied.a;
    if (best_instruction(target, input_type) == Instruction::fma) {
        remarks.push_back(text(target.name, " has no matrix instruction that keeps the precision of ",
                               tilework::name(input_type)));
    }
    if (shape.instruction == Instruction::wmma_repeated) {
        remarks.emplace_back(
            "this WMMA can be inexact in the last places even where f32 holds the sum exactly");
    }
    if (target.flushes_subnormals && shape.element_bytes == 2 && shape.instruction != Instruction::fma) {
        remarks.push_back(text(
            target.name, "'s matrix instructions take subnormal inputs as zero; the fma kernels do not"));
    }
}

void FragmentConfig::shape_epilogue(const GemmProblem& problem) {
    const Program& program = first_epilogue(problem);
    // In the other atoms, lanes already lie along a row.
    const bool rearranges = shape.instruction == Instruction::mma_sync;
    for (const Sink& output : outputs_of(program, first_output(problem))) {
        StorePath& path = epilogue.stores.emplace_back();
        path.rearranged = rearranges && output.kind == Sink::Kind::store && !is_column_major(output.matrix);
        if (path.rearranged && cut != Cut::columns && has_whole_vectors(output.matrix)) {
            path.run = kernel::vector_bytes / size_in_bytes(output.matrix.dtype);
        }
    }
    epilogue.layout = shape.accumulator_layout();
    epilogue.warps = shape.warp_count();
    epilogue.staged.resize(program.operands.size());
    // 16×32 if that fits the buffer, so that a warp writes whole sectors of each row.
    epilogue.piece_registers =
        kernel::fragment_registers * (rearranges && program.real != DType::f64 ? 2 : 1);
    if (epilogue.gated) {
        epilogue.piece_registers = std::clamp(epilogue.layout.half_run(), 1, epilogue.piece_registers);
    }
}

std::string FragmentConfig::refusal(const Gpu& /*gpu*/) const {
    if (epilogue.gated && epilogue.layout.half_run() == 0) {
        return "its warps are too narrow to hold both halves of a gated product";
    }
    constexpr int most_sums = 128;
    if (route.hook_depth > 0 && 2 * epilogue.layout.registers.size() > most_sums) {
        return "its accumulator leaves too few registers for a product beside it";
    }
    return "";
}

std::string FragmentConfig::name() const {
    return "fragment_" + std::string(kind_name(shape.instruction)) + "_" + times(shape.rows, shape.columns) +
           "_" + schedule.name();
}

std::string FragmentConfig::instruction() const {
    const std::string_view kind = kind_name(shape.instruction);
    const kernel::Atom atom = shape.atom();
    const DType input_type = route.multiplied.a;
    if (kind == "mfma") {
        const int per_atom =
            kernel::vector_bytes / 4 / kernel::mfma_operand_words(shape.instruction, shape.element_bytes);
        return text("mfma_f32_", times(atom.rows(), atom.columns()), "x", atom.depth() / per_atom, "_",
                    tilework::name(input_type));
    }
    if (kind == "wmma") {
        return text("wmma_f32_16x16x16_", tilework::name(input_type));
    }
    return text(kind, shape.instruction == Instruction::mma_sync ? ".m16n8k16" : "");
}

std::vector<std::string> FragmentConfig::notes(const GemmProblem& /*problem*/) const {
    std::vector<std::string> lines = {
        text(shape.stages, " stages in ", shared_bytes(), " bytes of shared memory")};
    lines.insert(lines.end(), remarks.begin(), remarks.end());
    if (shape.instruction != Instruction::mma_sync &&
        (a.major == kernel::Major::mn || b.major == kernel::Major::mn)) {
        lines.emplace_back(
            "an input whose K is not contiguous is read from shared memory element by element");
    }
    return lines;
}

Source FragmentConfig::source() const {
    const auto view = [&](DType dtype, const char* extent, const OperandPath& path, bool gated) {
        return text(",\n    StridedView<", route.type_name(dtype), ", shape, shape.", extent, ", ",
                    major_name(path.major), gated ? ", true>" : ">");
    };
    const std::string_view kind = enumerator(shape.instruction);
    return {text("tilework_gemm_", route.type_name(route.loaded.a), "_", kind, "_",
                 times(shape.rows, shape.columns)),
            text(include("loop/fragment"), namespace_line,
                 "constexpr FragmentShape shape{\n    .instruction = Instruction::", kind,
                 ", .element_bytes = ", shape.element_bytes, ", .lanes = ", shape.lanes,
                 ",\n    .rows = ", shape.rows, ", .columns = ", shape.columns, ", .depth = ", shape.depth,
                 ", .warps = {", shape.warps.row, ", ", shape.warps.column, "}, .stages = ", shape.stages,
                 "};\nusing Loop = FragmentLoop<shape", view(route.loaded.a, "rows", a, false),
                 view(route.loaded.b, "columns", b, epilogue.gated), ">;\n")};
}

Tiling FragmentConfig::tiling(const Gpu& gpu) const {
    return {.tile = {shape.rows, shape.columns / (epilogue.gated ? 2 : 1)},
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
    arguments.add(kernel::FragmentArguments{view_of(inputs.a), view_of(inputs.b), inputs.scales});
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
    const double waves =
        config.schedule.streams ? tiles / gpu.processors : std::ceil(tiles * splits / gpu.processors);
    const double blocks = std::ceil(work.k / shape.depth / splits);
    const double rate = products_per_clock(shape.instruction) /
                        (shape.instruction == Instruction::mfma && shape.element_bytes == 4 ? 4 : 1);
    const double block_clocks = static_cast<double>(shape.rows) * shape.columns * shape.depth / rate +
                                shape.stage_bytes() / bytes_per_clock / 2;
    const double clocks = blocks * std::max(waves * block_clocks, load_clocks / (shape.stages - 1));
    const double outputs = work.m * work.n * work.matrices;
    const double parked = 2.0 * gpu.processors * resident_blocks * shape.rows * shape.columns;
    const double partial_bytes =
        2 * sizeof(float) * (config.schedule.streams ? parked : (splits > 1 ? outputs * splits : 0));
    const double bytes = (work.m + work.n) * work.k * work.matrices * shape.element_bytes +
                         outputs * size_in_bytes(problem.d.dtype);
    return launch_seconds * (partial_bytes > 0 ? 2 : 1) +
           std::hypot(clocks / clocks_per_second, bytes / gpu.memory_bytes_per_second) +
           partial_bytes / gpu.memory_bytes_per_second;
}

} // namespace tilework::detail::gpu
