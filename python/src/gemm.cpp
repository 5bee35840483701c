// The bindings behind `tilework.gemm` and `tilework.grouped_gemm`.
#include "gemm.hpp"

#include <string>

#include "call.hpp"
#include "epilogue.hpp"
#include "offsets.hpp"
#include "operator.hpp"
#include "options.hpp"
#include "tilework/error.hpp"
#include "tilework/grouped_gemm.hpp"

namespace tilework::python {
namespace {

/// The keyword parameters that both operators have, in order.
struct Keywords {
    nb::handle alpha, beta, c, bias, activation, epilogue, operands, scale_a, scale_b, scale_d, gated;
    nb::handle out, out_dtype, preactivation, amax, row_sums, column_sums;
    nb::handle precision, fast_accumulation, device, kernel;
};

Scale read_scale(Call& call, std::string_view name, nb::handle value) {
    if (value.is_none()) {
        return {};
    }
    if (framework_of(value) != nullptr) {
        return call.input(name, value);
    }
    if (const auto number = as_number(value)) {
        return *number;
    }
    call.argument(name, value).refuse_type("an array or a real number");
}

GemmOptions read_options(Call& call, const Keywords& given) {
    GemmOptions options;
    options.alpha = read_number(call.argument("alpha", given.alpha));
    options.beta = read_number(call.argument("beta", given.beta));
    options.c = call.optional_input("c", given.c);
    options.bias = call.optional_input("bias", given.bias);
    if (!given.activation.is_none()) {
        options.activation = parse_activation(read_text(call.argument("activation", given.activation)));
    }
    options.epilogue = read_epilogue(call, given.epilogue, given.operands);
    options.scale_a = read_scale(call, "scale_a", given.scale_a);
    options.scale_b = read_scale(call, "scale_b", given.scale_b);
    options.scale_d = read_scale(call, "scale_d", given.scale_d);
    options.gated = read_flag(call.argument("gated", given.gated));
    options.preactivation = call.optional_output("preactivation", given.preactivation);
    options.amax = call.optional_output("amax", given.amax);
    options.row_sums = call.optional_output("row_sums", given.row_sums);
    options.column_sums = call.optional_output("column_sums", given.column_sums);
    if (!given.precision.is_none()) {
        options.precision = parse_precision(read_text(call.argument("precision", given.precision)));
    }
    options.fast_accumulation = read_flag(call.argument("fast_accumulation", given.fast_accumulation));
    options.device = read_device(call.argument("device", given.device));
    options.kernel = read_text(call.argument("kernel", given.kernel));
    return options;
}

/// A call of either operator, read from Python's values.
template <bool grouped>
class Product {
public:
    static constexpr const char* operation = grouped ? "grouped_gemm" : "gemm";

    Product(const nb::tuple& values, Output output)
        : given_(keywords(values)), call_(operation, "a", values[0]), b_(call_.input("b", values[1])),
          offsets_(grouped ? std::make_optional<Offsets>(call_, values[2]) : std::nullopt),
          options_(read_options(call_, given_)), d_(read_output(output)) {}

    static nb::handle operands(const nb::tuple& values) { return keywords(values).operands; }

    nb::object run() {
        return call_.run([this] { return plan(); });
    }

    Plan explain(nb::handle target) {
        options_.target = read_text(call_.argument("target", target));
        const nb::gil_scoped_release released;
        return plan();
    }

private:
    /// They follow a, b and any offsets.
    static Keywords keywords(const nb::tuple& values) { return unpack<Keywords>(values, grouped ? 3 : 2); }

    Tensor read_output(Output output) {
        const Tensor& a = call_.first();
        const Dimensions shape = offsets_ ? grouped_gemm_shape(a, b_, offsets_->tensor(), options_.gated)
                                          : gemm_shape(a, b_, options_.gated);
        const Argument out_dtype = call_.argument("out_dtype", given_.out_dtype);
        const std::optional<DType> dtype = read_dtype(out_dtype);
        const Tensor d = (call_.*output)(given_.out, shape, dtype ? *dtype : usual_dtype());
        if (dtype && *dtype != d.dtype()) {
            throw InvalidArgument(out_dtype.message("is " + std::string(name(*dtype)) + " and out is " +
                                                    std::string(name(d.dtype())) + "; they must agree"));
        }
        return d;
    }

    /// The library takes a scale of 1 for none, but a result's type must not depend on a scale's value.
    [[nodiscard]] DType usual_dtype() const {
        const DType dtype = gemm_dtype(call_.first(), b_, options_);
        const bool is_scaled = !given_.scale_a.is_none() || !given_.scale_b.is_none();
        return dtype == DType::i32 && is_scaled ? DType::f32 : dtype;
    }

    [[nodiscard]] Plan plan() const {
        return offsets_ ? plan_grouped_gemm(call_.first(), b_, offsets_->tensor(), d_, options_)
                        : plan_gemm(call_.first(), b_, d_, options_);
    }

    Keywords given_;
    Call call_;
    Tensor b_;
    std::optional<Offsets> offsets_;
    GemmOptions options_;
    Tensor d_;
};

} // namespace

void bind_gemm(nb::module_& module) {
    bind_operator<Product<false>>(module);
    bind_operator<Product<true>>(module);
}

} // namespace tilework::python
