// Views of a problem's slabs. Problems with groups, gates or block scales are never cut.
#include "backend/gpu/gemm/slabs.hpp"

namespace tilework::detail::gpu {

GemmProblem slab_at(const GemmProblem& problem, std::int64_t row, std::int64_t column) {
    const std::int64_t rows = slab_extent(problem.m());
    const std::int64_t columns = slab_extent(problem.n());
    GemmProblem slab = problem;
    slab.a = problem.gated ? problem.a : block(problem.a, row, 0, rows, problem.k());
    slab.b = problem.gated ? problem.b : block(problem.b, 0, column, problem.k(), columns);
    slab.d = block(problem.d, row, column, rows, columns);
    for (Matrix& operand : slab.epilogue.operands) {
        operand = block(operand, row, column, rows, columns);
    }
    for (Sink& sink : slab.epilogue.sinks) {
        sink.matrix = block(sink.matrix, row, column, rows, columns);
        sink.continues = sink.continues || (row > 0 && sink.kind != Sink::Kind::row_sums) ||
                         (column > 0 && sink.kind != Sink::Kind::column_sums);
    }
    return slab;
}

GemmProblem slab_along_k(const GemmProblem& problem, std::int64_t k) {
    const std::int64_t depth = slab_extent(problem.k());
    GemmProblem slab = problem;
    slab.a = block(problem.a, 0, k, problem.a.rows, depth);
    slab.b = block(problem.b, k, 0, depth, problem.b.columns);
    return slab;
}

} // namespace tilework::detail::gpu
