// The types that GEMM takes, and those that it computes in.
#pragma once

#include <string_view>

#include "ops/gemm/problem.hpp"
#include "ops/gemm/sinks.hpp"

namespace tilework::detail {

/// The floating types of 16 bits or more.
constexpr bool is_real(DType dtype) {
    return dtype == DType::f16 || dtype == DType::bf16 || dtype == DType::f32 || dtype == DType::f64;
}

constexpr bool is_byte_integer(DType dtype) {
    return dtype == DType::i8 || dtype == DType::u8;
}

/// Whether the factors are one of the pairs that GemmProblem lists.
bool multiplies(DType a, DType b);

/// Throws unless it `multiplies` them.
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

/// f32 holds neither an f64 nor every i32. An epilogue is in f64 if a factor or a stored output needs that.
bool needs_f64(DType dtype);

/// For D and the other outputs that are stored.
void check_output_types(DType a, DType b, DType d, const GemmOptions& options, std::span<const Tap> taps);

/// Sets the epilogue's type and the options that depend on types. The rest of the problem must be complete.
void settle_types(GemmProblem& problem, const GemmOptions& options);

} // namespace tilework::detail
