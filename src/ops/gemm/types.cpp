// The rules for the types of factors, operands and outputs.
#include "ops/gemm/types.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework {
namespace {

using detail::is_byte_integer;
using detail::needs_f64;
using detail::text;

/// In the order of the enum.
constexpr auto precision_names = std::to_array<std::string_view>({"f32", "tf32x3", "tf32"});

bool is_half(DType dtype) {
    return dtype == DType::f16 || dtype == DType::bf16;
}

bool is_wide(DType dtype) {
    return dtype == DType::f32 || dtype == DType::f64;
}

/// What a 16-bit factor may be multiplied by, besides its own type.
bool is_quantised(DType dtype) {
    return is_byte_integer(dtype) || dtype == DType::i4 || detail::is_small_float(dtype);
}

bool is_scaled(const Scale& scale) {
    return scale.tensor || scale.number != 1;
}

/// An epilogue in f64 rounds to no type narrower than 32 bits.
void check_beside(std::string_view operation, detail::LabelledType wide, detail::LabelledType output) {
    if (needs_f64(wide.dtype) && size_in_bytes(output.dtype) < 4) {
        throw InvalidArgument(text(operation, ": ", wide.label, " is ", name(wide.dtype), " and ",
                                   output.label, " is ", name(output.dtype),
                                   "; the epilogue is then in f64, so ", output.label, " must be ",
                                   name(wide.dtype), " or f32"));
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

bool detail::needs_f64(DType dtype) {
    return dtype == DType::f64 || dtype == DType::i32;
}

bool detail::multiplies(DType a, DType b) {
    return (a == b && (is_half(a) || is_wide(a))) || (is_byte_integer(a) && is_byte_integer(b)) ||
           (is_small_float(a) && is_small_float(b)) || (is_half(a) && is_quantised(b)) ||
           (is_quantised(a) && is_half(b));
}

void detail::check_factor_types(DType a, DType b) {
    if (multiplies(a, b)) {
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

void detail::check_operand_type(std::string_view operation, DType dtype, std::string_view label) {
    if (size_in_bits(dtype) < 8) {
        throw Unsupported(text(operation, ": ", label, " is ", name(dtype),
                               "; only a and b may have a 4-bit type, so widen it to 8 bits or more"));
    }
    if (dtype == DType::i64) {
        throw Unsupported(
            text(operation, ": ", label, " is i64, which is only for indices; convert it to i32 or f64"));
    }
}

void detail::check_output_type(std::string_view operation, LabelledType a, LabelledType b,
                               LabelledType output) {
    const auto [dtype, label] = output;
    if (size_in_bits(dtype) < 8 || dtype == DType::e8m0 || dtype == DType::i64) {
        throw Unsupported(text(operation, ": ", label, " is ", name(dtype),
                               "; outputs may be f64, f32, f16, bf16, an FP8 type, i8, u8 or i32"));
    }
    if (dtype == DType::i32 && !(is_integer(a.dtype) && is_integer(b.dtype))) {
        throw InvalidArgument(text(operation, ": ", label, " is i32, but ", a.label, " is ", name(a.dtype),
                                   " and ", b.label, " is ", name(b.dtype),
                                   "; an i32 output needs inputs of i8 or u8"));
    }
    check_beside(operation, a, output);
}

void detail::check_output_types(DType a, DType b, DType d, const GemmOptions& options,
                                std::span<const Tap> taps) {
    const LabelledType first{d, "the output"};
    check_output_type("gemm", {a, "a"}, {b, "b"}, first);
    const auto check = [&](LabelledType second) {
        check_output_type("gemm", {a, "a"}, {b, "b"}, second);
        check_beside("gemm", first, second);
        check_beside("gemm", second, first);
    };
    if (options.preactivation) {
        check({options.preactivation->dtype(), "preactivation"});
    }
    for (const Tap& tap : taps) {
        if (tap.kind == Sink::Kind::store) {
            check({tap.tensor.dtype(), "a further output"});
        }
    }
}

DType detail::epilogue_type(const Program& epilogue, DType a, bool has_integer_sums, DType output) {
    if (output == DType::i32 && has_integer_sums && epilogue.is_identity()) {
        return DType::i32;
    }
    return needs_f64(a) || needs_f64(output) ? DType::f64 : DType::f32;
}

void detail::settle_types(GemmProblem& problem, const GemmOptions& options) {
    const DType a = problem.a.dtype;
    const DType b = problem.b.dtype;
    const auto is_wide_store = [](const Sink& sink) {
        return sink.is_store() && needs_f64(sink.matrix.dtype);
    };
    problem.epilogue.real =
        std::ranges::any_of(problem.epilogue.sinks, is_wide_store)
            ? DType::f64
            : epilogue_type(problem.epilogue, a, problem.accumulator() == DType::i32, problem.d.dtype);
    // This refuses a number outside the enum, even where the precision has no effect.
    std::ignore = name(options.precision);
    problem.precision = a == DType::f32 ? options.precision : Precision::f32;
    problem.fast_accumulation = options.fast_accumulation && detail::is_small_float(a) && is_small_float(b) &&
                                (is_fp8(a) || is_fp8(b));
}

} // namespace tilework
