// What follows from a GEMM problem's matrices.
#include "ops/gemm/problem.hpp"

#include <utility>

namespace tilework::detail {

DType GemmProblem::accumulator() const {
    if (pairing != kernel::Pairing::product) {
        return epilogue.real;
    }
    if (is_integer(a.dtype) && is_integer(b.dtype) && !scale_a && !scale_b) {
        return DType::i32;
    }
    return a.dtype == DType::f64 ? DType::f64 : DType::f32;
}

GemmProblem transposed(GemmProblem problem) {
    problem.a = transposed(std::exchange(problem.b, transposed(problem.a)));
    problem.d = transposed(problem.d);
    std::swap(problem.scale_a, problem.scale_b);
    for (Matrix& operand : problem.epilogue.operands) {
        operand = transposed(operand);
    }
    for (Sink& sink : problem.epilogue.sinks) {
        using enum Sink::Kind;
        sink.matrix = transposed(sink.matrix);
        if (sink.kind == row_sums || sink.kind == column_sums) {
            sink.kind = sink.kind == row_sums ? column_sums : row_sums;
        }
    }
    return problem;
}

} // namespace tilework::detail
