// Passes an epilogue its arguments, and reduces what its sinks leave.
#include "backend/gpu/gemm/outputs.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "backend/gpu/function.hpp"
#include "backend/gpu/gemm/folding.hpp"
#include "backend/gpu/gemm/mainloop.hpp"
#include "backend/gpu/gemm/sources.hpp"
#include "backend/gpu/tensor_map.hpp"
#include "tilework/kernel/epilogue/resources.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::divide_up;
using Kind = Sink::Kind;

kernel::FoldedView folded_view(const Matrix& matrix, const std::optional<kernel::Fold>& fold) {
    return {view_of(matrix), fold.value_or(kernel::Fold{})};
}

/// If one is folded, all have that type.
void add_operands(ArgumentList& arguments, const Program& program) {
    const auto is_folded = [](const std::optional<kernel::Fold>& fold) { return fold.has_value(); };
    if (program.folding && std::ranges::any_of(program.folding->operands, is_folded)) {
        auto fold = program.folding->operands.begin();
        arguments.add_array<kernel::FoldedView>(
            program.operands, [&](const Matrix& operand) { return folded_view(operand, *fold++); });
    } else {
        arguments.add_array<kernel::MatrixView>(program.operands,
                                                [](const Matrix& operand) { return view_of(operand); });
    }
}

} // namespace

LaunchShape reduction_shape(const Gpu& gpu, const Matrix& partials) {
    return pass_shape(gpu, partials.batches *
                               divide_up<std::int64_t>(partials.columns, kernel::reduced_sum_width) *
                               gpu.target->family.wave_size);
}

Outputs::Outputs(const Gpu& gpu, EpilogueConfig config, const Program& program, const Matrix& d,
                 unsigned most_blocks, WorkspaceLayout& workspace)
    : gpu_(gpu), config_(std::move(config)), piece_(config_.piece()), real_(program.real) {
    for (std::size_t index = 0; index < program.sinks.size(); ++index) {
        if (Sink sink = program.sinks[index]; sink.is_reduction()) {
            sink.matrix = block(sink.matrix, 0, 0, d.rows, d.columns);
            const Matrix partials = partials_of(sink, most_blocks, nullptr);
            reductions_.emplace_back(index, workspace.reserve(padded_bytes(partials)),
                                     reduction_shape(gpu, partials), reduce_partials_source(real_, sink),
                                     gpu);
        }
    }
}

void Outputs::prepare() const {
    for (const Reduction& reduction : reductions_) {
        reduction.function.prepare();
    }
}

void Outputs::compile(std::vector<CompiledKernel>& launches) const {
    for (const Reduction& reduction : reductions_) {
        launches.push_back(reduction.function.compile(reduction.largest));
    }
}

Matrix Outputs::partials_of(const Sink& sink, unsigned blocks, void* data) const {
    if (sink.kind == Kind::amax) {
        return {data, real_, std::int64_t{blocks} * config_.warps, 1, 1, 1};
    }
    const Matrix& output = sink.matrix;
    const bool of_rows = sink.kind == Kind::row_sums;
    const std::int64_t results = of_rows ? output.rows : output.columns;
    const std::int64_t count = of_rows ? divide_up<std::int64_t>(output.columns, piece_.column)
                                       : divide_up<std::int64_t>(output.rows, piece_.row);
    return {data, real_, count, results, results, 1, output.batches, count * results};
}

void Outputs::add_store(ArgumentList& arguments, const StorePath& path, const Matrix& matrix) const {
    if (path.by_tma) {
        arguments.add(kernel::MappedView{store_map(*gpu_.runtime, matrix, piece_), view_of(matrix)});
    } else {
        arguments.add(view_of(matrix));
    }
}

void Outputs::add_arguments(ArgumentList& arguments, const Program& program, const Matrix& d,
                            const Run& run) const {
    if (real_ == DType::f64) {
        arguments.add_array<double>(program.constants, std::identity{});
    } else {
        arguments.add_array<float>(program.constants, std::identity{});
    }
    add_operands(arguments, program);
    if (program.nearest) {
        arguments.add(*program.nearest);
    } else if (folds_output(program)) {
        arguments.add(folded_view(d, program.folding->d));
    } else {
        add_store(arguments, config_.stores.front(), d);
    }
    auto reduction = reductions_.begin();
    for (std::size_t index = 0; index < program.sinks.size(); ++index) {
        const Sink& sink = program.sinks[index];
        if (sink.is_store()) {
            add_store(arguments, config_.stores[index + 1], sink.matrix);
            continue;
        }
        if (sink.kind == Kind::doubts) {
            const kernel::MatrixView marks = view_of(sink.matrix);
            arguments.add(kernel::DoubtArguments{
                {static_cast<kernel::u8*>(marks.data), marks.rows, marks.columns}, sink.floor});
            continue;
        }
        const Matrix partials = partials_of(sink, 1, run.at(reduction++->offset));
        kernel::MatrixView view = view_of(sink.kind == Kind::row_sums ? transposed(partials) : partials);
        view.row_stride = sink.kind == Kind::amax ? config_.warps : view.row_stride;
        view.rows = static_cast<int>(d.rows);
        view.columns = static_cast<int>(d.columns);
        arguments.add(view);
    }
}

void Outputs::complete(const Program& program, unsigned blocks, const Run& run) const {
    for (const Reduction& reduction : reductions_) {
        const Sink& sink = program.sinks[reduction.sink];
        const Matrix partials = partials_of(sink, blocks, run.at(reduction.offset));
        const auto layers = static_cast<int>(partials.batches);
        const bool merges = sink.matrix.batch_stride == 0;
        const kernel::ReduceArguments arguments{
            .from = view_of(partials),
            .to = view_of(sink.kind == Kind::row_sums ? transposed(sink.matrix) : sink.matrix),
            .layers = merges ? 1 : layers,
            .merged_layers = merges ? layers : 1,
            .continues = sink.continues};
        reduction.function.launch(reduction_shape(gpu_, partials), run.stream, {argument(arguments)});
    }
}

} // namespace tilework::detail::gpu
