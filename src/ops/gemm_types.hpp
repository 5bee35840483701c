// The types that GEMM takes, and those that it computes in.
#pragma once

#include <string_view>

#include "ops/gemm_problem.hpp"

namespace tilework::detail {

/// Throws unless the factors are one of the pairs that GemmProblem lists.
void check_factor_types(DType a, DType b);

/// For whatever the epilogue reads.
void check_operand_type(std::string_view operation, DType dtype, std::string_view label);

/// A tensor's type, and its name in a refusal.
struct LabelledType {
    DType dtype;
    std::string_view label;
};

/// For what is made of the products of `a` and `b`.
void check_output_type(std::string_view operation, LabelledType a, LabelledType b, LabelledType output);

/// What the epilogue computes in, if `a` is a factor's type and `output` the only output's.
DType epilogue_type(const Program& epilogue, DType a, bool has_integer_sums, DType output);

/// For D and the pre-activation.
void check_output_types(DType a, DType b, DType d, const GemmOptions& options);

/// Sets the epilogue's type and the options that depend on types. The rest of the problem must be complete.
void settle_types(GemmProblem& problem, const GemmOptions& options);

} // namespace tilework::detail
