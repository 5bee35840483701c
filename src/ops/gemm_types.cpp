// The rules for the types of factors, operands and outputs.
#include "ops/gemm_types.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework {
namespace {

using detail::text;

/// In the order of the enum.
constexpr auto precision_names = std::to_array<std::string_view>({"f32", "tf32x3", "tf32"});

bool is_half(DType dtype) {
    return dtype == DType::f16 || dtype == DType::bf16;
}

bool is_wide(DType dtype) {
    return dtype == DType::f32 || dtype == DType::f64;
}

bool is_byte_integer(DType dtype) {
    return dtype == DType::i8 || dtype == DType::u8;
}

/// What a 16-bit factor may be multiplied by, besides its own type.
bool is_quantised(DType dtype) {
    return is_byte_integer(dtype) || dtype == DType::i4 || detail::is_small_float(dtype);
}

bool is_scaled(const Scale& scale) {
    return scale.tensor || scale.number != 1;
}

/// f32 holds neither an f64 nor every i32.
bool needs_f64(DType dtype) {
    return dtype == DType::f64 || dtype == DType::i32;
}

void check_output_type(DType a, DType b, DType dtype, std::string_view label) {
    if (size_in_bits(dtype) < 8 || dtype == DType::e8m0 || dtype == DType::i64) {
        throw Unsupported(text("gemm: ", label, " is ", name(dtype),
                               "; outputs may be f64, f32, f16, bf16, an FP8 type, i8, u8 or i32"));
    }
    if (dtype == DType::i32 && !(is_integer(a) && is_integer(b))) {
        throw InvalidArgument(text("gemm: ", label, " is i32, but a is ", name(a), " and b is ", name(b),
                                   "; an i32 output needs inputs of i8 or u8"));
    }
}

/// An epilogue in f64 rounds to no type narrower than 32 bits.
void check_beside(DType wide, std::string_view wide_label, DType output, std::string_view label) {
    if (needs_f64(wide) && size_in_bytes(output) < 4) {
        throw InvalidArgument(text("gemm: ", wide_label, " is ", name(wide), " and ", label, " is ",
                                   name(output), "; the epilogue is then in f64, so ", label, " must be ",
                                   name(wide), " or f32"));
    }
}

} // namespace

std::string_view name(Precision precision) {
    const auto index = static_cast<std::size_t>(precision);
    if (index >= precision_names.size()) {
        throw InvalidArgument(text("unknown precision number ", index));
    }
    return precision_names[index];
}

Precision parse_precision(std::string_view text) {
    const auto* found = std::ranges::find(precision_names, text);
    if (found == precision_names.end()) {
        throw InvalidArgument(
            detail::text("unknown precision '", text, "'; the precisions are f32, tf32x3 and tf32"));
    }
    return static_cast<Precision>(found - precision_names.begin());
}

DType gemm_dtype(const Tensor& a, const Tensor& b, const GemmOptions& options) {
    detail::check_factor_types(a.dtype(), b.dtype());
    if (!is_quantised(a.dtype()) || !is_quantised(b.dtype())) {
        return is_quantised(a.dtype()) ? b.dtype() : a.dtype();
    }
    if (detail::is_small_float(a.dtype())) {
        return DType::bf16;
    }
    return is_scaled(options.scale_a) || is_scaled(options.scale_b) ? DType::f32 : DType::i32;
}

void detail::check_factor_types(DType a, DType b) {
    if ((a == b && (is_half(a) || is_wide(a))) || (is_byte_integer(a) && is_byte_integer(b)) ||
        (detail::is_small_float(a) && is_small_float(b)) || (is_half(a) && is_quantised(b)) ||
        (is_quantised(a) && is_half(b))) {
        return;
    }
    const std::string message = text(
        "gemm: a is ", name(a), " and b is ", name(b),
        "; they must have one type of f16, bf16, f32 and f64, or both be i8 or u8, or both be FP8 or e2m1, "
        "or be f16 or bf16 with i8, u8, i4, e2m1 or FP8");
    // No kernel multiplies such a pair, though it has a meaning. Other pairs have no type in common.
    if (a == b || (is_integer(a) && is_integer(b))) {
        throw Unsupported(message);
    }
    throw InvalidArgument(message);
}

void detail::check_operand_type(DType dtype, std::string_view label) {
    if (size_in_bits(dtype) < 8) {
        throw Unsupported(text("gemm: ", label, " is ", name(dtype),
                               "; only a and b may have a 4-bit type, so widen it to 8 bits or more"));
    }
    if (dtype == DType::i64) {
        throw Unsupported(
            text("gemm: ", label, " is i64, which is only for indices; convert it to i32 or f64"));
    }
}

void detail::check_output_types(DType a, DType b, DType d, const GemmOptions& options) {
    check_output_type(a, b, d, "the output");
    check_beside(a, "a", d, "the output");
    if (options.preactivation) {
        const DType second = options.preactivation->dtype();
        check_output_type(a, b, second, "preactivation");
        check_beside(a, "a", second, "preactivation");
        check_beside(d, "the output", second, "preactivation");
        check_beside(second, "preactivation", d, "the output");
    }
}

void detail::settle_types(GemmProblem& problem, const GemmOptions& options) {
    const DType a = problem.a.dtype;
    const DType b = problem.b.dtype;
    const DType d = problem.d.dtype;
    if (d == DType::i32 && problem.accumulator() == DType::i32 && problem.epilogue.is_identity()) {
        problem.epilogue.real = DType::i32;
    } else if (needs_f64(a) || needs_f64(d) ||
               (options.preactivation && needs_f64(options.preactivation->dtype()))) {
        problem.epilogue.real = DType::f64;
    }
    // This refuses a number outside the enum, even where the precision has no effect.
    std::ignore = name(options.precision);
    problem.precision = a == DType::f32 ? options.precision : Precision::f32;
    problem.fast_accumulation = options.fast_accumulation && detail::is_small_float(a) && is_small_float(b) &&
                                (is_fp8(a) || is_fp8(b));
}

} // namespace tilework
