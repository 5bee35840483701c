// Launches ops/prepare_rows.hpp.
#include "backend/gpu/distance/row_pass.hpp"

#include "backend/gpu/function.hpp"
#include "backend/gpu/operand_path.hpp"
#include "backend/gpu/sources.hpp"
#include "backend/gpu/tensor_map.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

std::int64_t threads_for(const DistanceProblem& problem) {
    return (problem.m() + problem.n()) * kernel::row_lanes;
}

} // namespace

RowPass::RowPass(Pipeline& pipeline, const Method& method, const DistanceProblem& largest)
    : method_(method), x_(reserve(pipeline, largest.x)), y_(reserve(pipeline, largest.y)) {
    if (!method.copies && !method.measures()) {
        return;
    }
    pass_ = &pipeline.add(pass_source("prepare_rows",
                                      text(map_name(method.formula.map), ", ", name(method.real), ", ",
                                           row_type(largest), ", ", std::boolalpha, method.copies),
                                      "RowArguments"),
                          pass_shape(pipeline.gpu(), threads_for(largest)));
    pipeline.notes.push_back(method.copies ? text("a pass first copies the rows as ", name(method.real))
                                           : "a pass first measures the rows");
}

RowPass::Offsets RowPass::reserve(Pipeline& pipeline, const Matrix& rows) const {
    const std::int64_t measures = method_.measures() ? measure_room(rows.rows) : 0;
    return {.copy = pipeline.reserve(method_.copies ? padded_bytes(method_.prepared(rows, nullptr)) : 0),
            .measures = pipeline.reserve(bytes_of(method_.real, measures))};
}

void* RowPass::x_measures(const Run& run) const {
    return method_.measures() ? run.at(x_.measures) : nullptr;
}

PreparedRows RowPass::run(const DistanceProblem& part, double factor, kernel::Marks marks,
                          const Run& run) const {
    if (pass_ == nullptr) {
        return {part.x, part.y};
    }
    const PreparedRows rows{method_.prepared(part.x, run.at(x_.copy)),
                            method_.prepared(part.y, run.at(y_.copy)), x_measures(run),
                            method_.measures() ? run.at(y_.measures) : nullptr};
    pass_->launch(kernel::divide_up<std::int64_t>(threads_for(part), kernel::pass_threads), run,
                  kernel::RowArguments{.x = {view_of(part.x), view_of(rows.x), rows.x_measures},
                                       .y = {view_of(part.y), view_of(rows.y), rows.y_measures},
                                       .factor = factor,
                                       .marks = marks});
    return rows;
}

PreparedRows planned_rows(const Method& method, const DistanceProblem& problem) {
    return {method.prepared(problem.x, nullptr), method.prepared(problem.y, nullptr)};
}

std::int64_t copied_bytes(const DistanceProblem& problem, const Method& method) {
    const PreparedRows rows = planned_rows(method, problem);
    const std::int64_t bytes = bytes_of(rows.y.dtype, rows.y.columns);
    const bool in_terms =
        rows.y.dtype == DType::f32 && !method.direct && problem.precision == Precision::tf32x3;
    const auto is_loaded = [](const Matrix& matrix) {
        return has_whole_vectors(matrix) && is_addressable(matrix);
    };
    const int repacked = in_terms ? 3 : is_loaded(rows.x) && is_loaded(rows.y) ? 0 : 1;
    return bytes * (repacked + (method.copies ? 1 : 0));
}

double row_pass_seconds(const Gpu& gpu, const Method& method, const DistanceProblem& problem) {
    const double elements = static_cast<double>(problem.m() + problem.n()) * static_cast<double>(problem.k());
    const int bytes = size_in_bytes(problem.x.dtype) + (method.copies ? size_in_bytes(method.real) : 0);
    return method.copies || method.measures()
               ? launch_seconds + elements * bytes / gpu.memory_bytes_per_second
               : 0;
}

} // namespace tilework::detail::gpu
