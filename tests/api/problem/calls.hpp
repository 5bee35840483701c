// Checks calls on tensors that have addresses but no memory.
#pragma once

#include <cstdint>
#include <string>

#include "core/text.hpp"
#include "ops/gemm/call.hpp"
#include "support/refusal.hpp"
#include "tilework/grouped_gemm.hpp"

namespace tilework::test {

using detail::GemmCall;
using detail::GemmProblem;
using detail::Sink;

/// Dense, and far from every other.
inline Tensor dense(const Dimensions& shape, DType dtype = DType::bf16) {
    static std::uintptr_t address = 0;
    address += std::uintptr_t{1} << 32U;
    return {reinterpret_cast<const void*>(address), dtype, shape};
}

inline Tensor strided(const Dimensions& shape, const Dimensions& strides, DType dtype = DType::bf16) {
    return {dense({}).data(), dtype, shape, strides, Device{}};
}

inline GemmCall checked(const Tensor& a, const Tensor& b, const Tensor& d, const GemmOptions& options = {}) {
    return detail::check_call(a, b, nullptr, d, options);
}

/// With a dense output of the usual type.
inline GemmCall checked(const Tensor& a, const Tensor& b, const GemmOptions& options = {}) {
    return checked(a, b, dense(gemm_shape(a, b, options.gated), gemm_dtype(a, b, options)), options);
}

/// "batches of m×n×k", and how often that is repeated.
inline std::string sizes(const GemmCall& call) {
    const GemmProblem& problem = call.problem;
    return detail::text(problem.batches(), " of ", to_string({problem.m(), problem.n(), problem.k()}),
                        call.axes.empty() ? "" : detail::text(", ", call.repeats(), " times"));
}

/// Of the batch, the rows and the columns.
inline std::array<std::int64_t, 3> strides(const detail::Matrix& matrix) {
    return {matrix.batch_stride, matrix.row_stride, matrix.column_stride};
}

/// Empty if there are none.
inline detail::Matrix values(const std::optional<detail::BlockScales>& scales) {
    return scales ? scales->values : detail::Matrix{};
}

/// One step written out. Operands are x0, x1 and so on.
inline std::string formula(const detail::Program& program, int index) {
    using detail::text;
    const auto [operation, inputs] = program.steps.at(index);
    switch (operation) {
    case detail::Operation::accumulator:
        return text("acc", inputs[0]);
    case detail::Operation::operand:
        return text("x", inputs[0]);
    case detail::Operation::constant:
        return text(program.constants.at(inputs[0]));
    case detail::Operation::add:
        return text("(", formula(program, inputs[0]), " + ", formula(program, inputs[1]), ")");
    case detail::Operation::multiply:
        return text(formula(program, inputs[0]), "*", formula(program, inputs[1]));
    default:
        return text(info(operation).name, "(", formula(program, inputs[0]), ")");
    }
}

inline std::string formula(const GemmProblem& problem) {
    return formula(problem.epilogue, static_cast<int>(problem.epilogue.steps.size()) - 1);
}

} // namespace tilework::test
