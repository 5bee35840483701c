// The GEMM that a line of hipblaslt-bench asks for. Its matrices are stored by columns.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "replay/flags.hpp"
#include "replay/programs.hpp"
#include "replay/strided_gemm.hpp"
#include "terminal/format.hpp"

namespace tilework::cli {
namespace {

constexpr std::string_view hipblaslt_meaningful =
    "function,f sizem,m sizen,n sizek,k batch_count batch batch_mode grouped_gemm transA transB "
    "lda ldb ldc ldd lde stride_a stride_b stride_c stride_d stride_e any_stride c_equal_d swizzleA swizzleB "
    "precision,r a_type b_type c_type d_type compute_type compute_input_typeA compute_input_typeB scale_type "
    "alpha alphai beta betai activation_type activation_arg1 activation_arg2 use_e aux_type gradient "
    "bias_vector bias_type bias_source bias_stride scaleA scaleB scaleC scaleD scaleAlpha_vector "
    "scaleABlockRowSize scaleABlockColSize scaleBBlockRowSize scaleBBlockColSize amaxScaleA amaxScaleB amaxD";

constexpr std::string_view hipblaslt_steering =
    "algo_method solution_index requested_solution api_method splitk wgm workspace skip_slow_solution_ratio "
    "iters,i cold_iters,j verify,v ulp initialization device HMM rotating flush use_gpu_timer use_user_args "
    "print_kernel_info log_function_name function_filter dump_matrix cotenant-cus cotenant-max-occupancy "
    "adaptive adaptive_warmup_time adaptive_sample_time adaptive_measure_time adaptive_max_measure_time "
    "adaptive_min_iters adaptive_max_iters adaptive_noise_threshold adaptive_stability_threshold "
    "adaptive_stability_window adaptive_stability_interval";

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The shortest text that reads back as the same number.
std::string exact_text(double number) {
    std::array<char, 32> digits{};
    return {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

std::string times(double factor, const std::string& term) {
    return factor == 1 ? term : exact_text(factor) + " * " + term;
}

/// Whether every value of one floating-point type is a value of the other.
bool fits_in(DType narrow, DType wide) {
    return narrow == wide || (!is_integer(narrow) && !is_integer(wide) && size_in_bits(wide) >= 16 &&
                              size_in_bits(narrow) < size_in_bits(wide));
}

class Line {
public:
    Line(Words words, Fp8Types fp8) : flags_(words, hipblaslt_meaningful, hipblaslt_steering), fp8_(fp8) {}

    GemmDescription read() {
        refuse_other_maths();
        read_matrices();
        read_compute_type();
        read_scales();
        read_linear_part();
        read_activation();
        flags_.refuse_unread();
        return gemm_;
    }

private:
    void refuse_other_maths() {
        flags_.choice("function", {"matmul"});
        flags_.choice("batch_mode", {"0"});
        for (const char* name :
             {"grouped_gemm", "swizzleA", "swizzleB", "amaxScaleA", "amaxScaleB", "amaxD"}) {
            if (flags_.is_on(name)) {
                flags_.refuse(name, "tilework does not replay it");
            }
        }
        for (const char* name : {"alphai", "betai"}) {
            if (flags_.number(name, 0) != 0) {
                flags_.refuse(name, "tilework has no complex numbers");
            }
        }
    }

    /// A repeated size is another group's, and without groups the first counts.
    std::int64_t size(const std::string& name, std::int64_t absent, std::int64_t least) {
        constexpr std::int64_t largest = std::int64_t{1} << 48;
        flags_.refuse_repeats(name);
        const std::int64_t value = flags_.integer(name, absent, least);
        if (value > largest) {
            flags_.refuse(name, "it is too large");
        }
        return value;
    }

    DType type(std::string_view name, DType absent) {
        if (flags_.word(name).value_or("default") == "default") {
            return absent;
        }
        using enum DType;
        const std::array types = {f32,      f64,      f16,  bf16, i8,  i32, fp8_.e4m3, fp8_.e5m2,
                                  e4m3fnuz, e5m2fnuz, e2m1, f32,  f64, f16, i8,        i32};
        return types.at(
            flags_.choice(name, {"f32_r", "f64_r", "f16_r", "bf16_r", "i8_r", "i32_r", "f8_r", "bf8_r",
                                 "f8_fnuz_r", "bf8_fnuz_r", "f4_r", "s", "d", "h", "i8", "i"}));
    }

    /// As hipblaslt-bench does, it raises a pitch that is too small, and so a stride without --any_stride.
    StoredMatrix matrix(char letter, DType dtype, std::int64_t rows, std::int64_t columns, bool transposed) {
        const std::int64_t pitch = std::max(size(text("ld", letter), 0, -1), transposed ? columns : rows);
        const double packed = static_cast<double>(pitch) * static_cast<double>(transposed ? rows : columns);
        const std::int64_t given = size(text("stride_", letter), 0, 0);
        // Beyond the cap, the matrix is refused for its size.
        const std::int64_t least =
            flags_.is_on("any_stride") ? 0 : static_cast<std::int64_t>(std::min(packed, 0x1p60));
        return {dtype, std::max(given, least), transposed ? pitch : 1, transposed ? 1 : pitch};
    }

    void read_matrices() {
        gemm_.m = size("sizem", 128, 1);
        gemm_.n = size("sizen", 128, 1);
        gemm_.k = size("sizek", 128, 0);
        gemm_.batch = flags_.integer("batch_count", flags_.integer("batch", 1, 1), 1);
        const DType common = type("precision", DType::f16);
        const auto transposes = [&](const char* name) { return flags_.choice(name, {"N", "T", "C"}) > 0; };
        gemm_.a = matrix('a', type("a_type", common), gemm_.m, gemm_.k, transposes("transA"));
        gemm_.b = matrix('b', type("b_type", common), gemm_.k, gemm_.n, transposes("transB"));
        gemm_.d = matrix('d', type("d_type", common), gemm_.m, gemm_.n, false);
        c_ = matrix('c', type("c_type", common), gemm_.m, gemm_.n, false);
        e_ = matrix('e', gemm_.d.dtype, gemm_.m, gemm_.n, false);
        gemm_.in_place = flags_.is_on("c_equal_d");
    }

    /// tilework multiplies the inputs as they are, so a type that would round them is refused.
    void read_compute_type() {
        using enum DType;
        const DType a = gemm_.a.dtype;
        const DType b = gemm_.b.dtype;
        if (a == i32 || b == i32) {
            flags_.refuse(a == i32 ? "a_type" : "b_type", "tilework multiplies integers of 8 bits only");
        }
        sums_ = a == f64 ? f64 : is_integer(a) && is_integer(b) ? i32 : f32;
        constexpr std::array<std::pair<DType, DType>, 10> meanings = {{{f32, f32},
                                                                       {f32, f32},
                                                                       {f32, f32},
                                                                       {f32, f32},
                                                                       {f64, f64},
                                                                       {f64, f64},
                                                                       {i32, i32},
                                                                       {i32, i32},
                                                                       {f32, f16},
                                                                       {f32, bf16}}};
        const std::size_t chosen = flags_.choice(
            "compute_type",
            {"f32_r", "s", "xf32_r", "x", "f64_r", "d", "i32_r", "i", "f32_f16_r", "f32_bf16_r"},
            sums_ == f64   ? 4
            : sums_ == i32 ? 6
                           : 0);
        const auto [sums, inputs] = meanings.at(chosen);
        if (sums != sums_) {
            flags_.refuse("compute_type", text("tilework sums these inputs in ", name(sums_)));
        }
        gemm_.precision = chosen / 2 == 1 && a == f32 ? Precision::tf32 : Precision::f32;
        // Unless told otherwise, hipBLASLt multiplies in the narrower of the inputs' types.
        const auto require_exact = [&](const char* flag, DType own, DType other) {
            const DType narrower =
                size_in_bits(own) >= 16 && size_in_bits(other) < size_in_bits(own) ? other : own;
            const DType used = type(flag, inputs == sums ? narrower : inputs);
            if (!fits_in(own, used)) {
                flags_.refuse(flags_.word(flag) ? flag : "compute_type",
                              text("hipBLASLt would round ", name(own), " to ", name(used),
                                   " before it multiplies, and tilework does not"));
            }
        };
        require_exact("compute_input_typeA", a, b);
        require_exact("compute_input_typeB", b, a);
        if (const DType scalars = type("scale_type", sums_);
            scalars != sums_ && (scalars != f32 || sums_ != i32)) {
            flags_.refuse("scale_type", text("tilework applies alpha and beta in ", name(sums_)));
        }
    }

    /// Versions of hipblaslt-bench have taken no value, then a letter, then a number.
    std::string scale_recipe(const char* name, const char* line_name) {
        const std::array recipes = {"", "tensor", line_name, "mx", "tensor", line_name};
        return recipes.at(flags_.choice(name, {"0", "1", "2", "3", "s", "v"}, 0, 1));
    }

    void read_scales() {
        gemm_.scale_a = scale_recipe("scaleA", "row");
        gemm_.scale_b = scale_recipe("scaleB", "column");
        gemm_.scale_d = flags_.is_on("scaleD");
        flags_.choice("scaleABlockRowSize", {"32"});
        flags_.choice("scaleABlockColSize", {"1"});
        flags_.choice("scaleBBlockRowSize", {"1"});
        flags_.choice("scaleBBlockColSize", {"32"});
    }

    double scalar(const char* name, double absent) {
        const double value = flags_.number(name, absent);
        if (sums_ == DType::i32 && value != std::trunc(value)) {
            flags_.refuse(name, "with sums in i32 it must be a whole number");
        }
        return value;
    }

    void read_linear_part() {
        gemm_.linear = times(scalar("alpha", 1), "acc");
        if (flags_.is_on("scaleAlpha_vector")) {
            gemm_.scale_alpha = {sums_, 0, 1, 0};
            gemm_.linear += " * scale_alpha";
        }
        const bool scales_c = flags_.is_on("scaleC");
        if (const double beta = scalar("beta", 0); beta != 0) {
            gemm_.c = gemm_.in_place ? gemm_.d : c_;
            gemm_.scale_c = scales_c ? std::optional(StoredMatrix{}) : std::nullopt;
            gemm_.linear += " + " + times(beta, scales_c ? "c * scale_c" : "c");
        }
        // Logs name the bias's type even where there is no bias.
        flags_.word("bias_type");
        const std::size_t source = flags_.choice("bias_source", {"d", "a", "b"});
        const std::int64_t stride = size("bias_stride", 0, 0);
        if (flags_.is_on("bias_vector")) {
            if (flags_.is_on("gradient")) {
                flags_.refuse("gradient",
                              "with --bias_vector it asks for the bias's gradient, which is not replayed");
            }
            if (source != 0) {
                flags_.refuse("bias_source", "only d is replayed");
            }
            const DType usual = size_in_bits(gemm_.d.dtype) >= 16 ? gemm_.d.dtype : sums_;
            gemm_.bias = {type("bias_type", usual), stride, 1, 0};
            gemm_.linear += " + bias";
        }
    }

    void read_activation() {
        const std::array functions = {"", "relu", "gelu_tanh", "silu", "sigmoid", "clamp"};
        const std::string function = functions.at(
            flags_.choice("activation_type", {"none", "relu", "gelu", "swish", "sigmoid", "clamp"}));
        const double low = flags_.number("activation_arg1", 0);
        const double high = flags_.number("activation_arg2", infinity);
        gemm_.epilogue = function.empty() ? gemm_.linear : text(function, '(', gemm_.linear, ')');
        if (function == "clamp") {
            const std::string capped =
                high == infinity ? gemm_.linear : text("min(", gemm_.linear, ", ", exact_text(high), ')');
            gemm_.epilogue = text("max(", capped, ", ", exact_text(low), ')');
        } else if (low != 0 && (function != "silu" || low != 1)) {
            flags_.refuse("activation_arg1", "only clamp takes arguments");
        } else if (high != infinity && high != 0) {
            flags_.refuse("activation_arg2", "only clamp takes arguments");
        }

        flags_.word("aux_type");
        const bool uses_e = flags_.is_on("use_e");
        if (flags_.is_on("gradient")) {
            if (!uses_e || (function != "relu" && function != "gelu_tanh")) {
                flags_.refuse("gradient", "it needs --use_e, and relu or gelu as the activation");
            }
            gemm_.epilogue = text('(', gemm_.linear, ") * ", function, "_grad(e)");
        } else if (uses_e && (function.empty() || function == "clamp")) {
            flags_.refuse("use_e", "it needs relu, gelu, swish or sigmoid as the activation");
        }
        if (uses_e) {
            e_.dtype = type("aux_type", gemm_.d.dtype);
            (flags_.is_on("gradient") ? gemm_.e : gemm_.preactivation) = e_;
        }
    }

    Flags flags_;
    Fp8Types fp8_;
    GemmDescription gemm_;
    /// As the line describes them, whether it uses them or not.
    StoredMatrix c_;
    StoredMatrix e_;
    DType sums_ = DType::f32;
};

} // namespace

Calls hipblaslt_bench_calls(Words words, Fp8Types fp8) {
    Calls calls;
    calls.push_back(make_gemm(Line(words, fp8).read()));
    return calls;
}

} // namespace tilework::cli
