// Launches the passes.
#include "backend/gpu/gemm/passes.hpp"

#include <utility>

#include "backend/gpu/gemm/sources.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::divide_up;

/// A transposing copy gives each half of a warp 16 rows, so that both its reads and its writes fill sectors.
constexpr int transposing_row_shift = 4;

std::string repack_types(const Route& route, bool is_a, DType from,
                         const std::optional<BlockScales>& scales) {
    const DType to = is_a ? route.loaded.a : route.loaded.b;
    if (route.precision == Precision::tf32x3) {
        return text("f32, ThreeTerms<", std::boolalpha, is_a, ">");
    }
    if (from == to) {
        // Types of one size share a kernel.
        return size_in_bits(from) == 4 ? "i4" : text("u", size_in_bits(from));
    }
    return text(name(from), ", ", name(to), scales ? text(", ", name(scales->values.dtype)) : "");
}

EpilogueConfig sum_config(const Gpu& gpu, const Program& program, bool streams) {
    const int lanes = gpu.target->family.wave_size;
    return {.layout = kernel::sum_layout(lanes, streams),
            .warps = kernel::pass_threads / lanes,
            .piece_registers = kernel::partial_sum_run,
            .unrolled = true,
            .stores = std::vector<StorePath>(program.sinks.size() + 1),
            .staged = std::vector<bool>(program.operands.size())};
}

} // namespace

RepackPass::RepackPass(const Gpu& gpu, const Mainloop& loop, bool is_a, const GemmProblem& largest,
                       WorkspaceLayout& workspace)
    : gpu_(gpu), route_(loop.route), path_(is_a ? loop.a : loop.b), is_a_(is_a),
      offset_(workspace.reserve(padded_bytes(copy_at(nullptr, largest)))),
      largest_shape_(shape(copy_at(nullptr, largest))),
      function_(repack_source(repack_types(route_, is_a, operand(largest).dtype, scales(largest))), gpu) {}

Matrix RepackPass::operand(const GemmProblem& slab) const {
    return is_a_ ? slab.a : transposed(slab.b);
}

std::optional<BlockScales> RepackPass::scales(const GemmProblem& slab) const {
    if (!route_.scales_first) {
        return std::nullopt;
    }
    return is_a_ ? slab.scale_a : slab.scale_b;
}

Matrix RepackPass::copy_at(void* data, const GemmProblem& slab) const {
    Matrix loaded = operand(slab);
    loaded.columns = route_.loaded_depth(loaded.columns);
    loaded = path_.as_stored(loaded);
    const std::optional<BlockScales> factors = scales(slab);
    const bool shared = loaded.batch_stride == 0 && (!factors || factors->values.batch_stride == 0);
    Matrix copy = padded_matrix(data, is_a_ ? route_.loaded.a : route_.loaded.b, loaded.rows, loaded.columns,
                                shared ? 1 : loaded.batches);
    copy.batch_stride = shared ? 0 : copy.batch_stride;
    return copy;
}

LaunchShape RepackPass::shape(const Matrix& copy) const {
    return pass_shape(gpu_,
                      copy.batches * copy.rows *
                          divide_up<std::int64_t>(bytes_of(copy.dtype, copy.columns), kernel::vector_bytes));
}

Matrix RepackPass::run(const GemmProblem& slab, const Run& run) const {
    const Matrix from = path_.as_stored(operand(slab));
    const Matrix copy = copy_at(run.at(offset_), slab);
    kernel::RepackArguments arguments{
        .from = view_of(from),
        .to = view_of(copy),
        .batches = static_cast<int>(copy.batches),
        .row_shift =
            is_column_major(from) && from.rows >> transposing_row_shift > 0 ? transposing_row_shift : 0,
        .scales = view_of(scales(slab))};
    if (const std::optional<BlockScales> factors = scales(slab);
        factors && path_.major == kernel::Major::mn) {
        arguments.scales.values = view_of(transposed(factors->values));
        std::swap(arguments.scales.shifts.row, arguments.scales.shifts.column);
    }
    function_.launch(shape(copy), run.stream, {argument(arguments)});
    return copy;
}

SumPass::SumPass(const Gpu& gpu, const GemmProblem& largest, bool streams, WorkspaceLayout& workspace)
    : gpu_(gpu), config_(sum_config(gpu, largest.epilogue, streams)), largest_shape_(shape(largest.d)),
      function_(sum_partials_source(largest, config_, streams), gpu),
      outputs_(gpu, config_, largest.epilogue, largest.d, largest_shape_.blocks, workspace) {}

void SumPass::prepare() const {
    function_.prepare();
    outputs_.prepare();
}

LaunchShape SumPass::shape(const Matrix& d) const {
    const std::int64_t threads_across = divide_up<std::int64_t>(d.columns, kernel::partial_sum_run);
    return pass_shape(gpu_,
                      d.batches * d.rows *
                          kernel::round_up<std::int64_t>(threads_across, gpu_.target->family.wave_size));
}

void SumPass::compile(std::vector<CompiledKernel>& launches) const {
    launches.push_back(function_.compile(largest_shape_));
    outputs_.compile(launches);
}

template <class Parts>
void SumPass::launch(const Parts& parts, const LaunchShape& launch_shape, const GemmProblem& slab,
                     const Run& run) const {
    ArgumentList arguments;
    arguments.add(parts);
    outputs_.add_arguments(arguments, slab.epilogue, slab.d, run);
    function_.launch(launch_shape, run.stream, arguments.all());
    outputs_.complete(slab.epilogue, launch_shape.blocks, run);
}

void SumPass::run(const GemmProblem& slab, const Matrix& first, int count, const Run& run) const {
    launch(kernel::SplitSums{view_of(first), static_cast<int>(slab.batches()), count}, shape(slab.d), slab,
           run);
}

void SumPass::run(const GemmProblem& problem, const kernel::StreamOrder& order, const Run& run) const {
    const std::int64_t elements = std::int64_t{order.shared_tiles()} * order.slot_elements();
    launch(order, pass_shape(gpu_, elements / kernel::partial_sum_run), problem, run);
}

} // namespace tilework::detail::gpu
