// The bindings behind `tilework.gemm` and `tilework.grouped_gemm`.
#include "gemm.hpp"

#include "epilogue.hpp"
#include "offsets.hpp"
#include "operator.hpp"
#include "options.hpp"
#include "tilework/grouped_gemm.hpp"

namespace tilework::python {
namespace {

/// The keyword parameters that both operators have, in order.
struct Keywords {
    nb::handle alpha, beta, c, bias, activation, epilogue, operands, scale_a, scale_b, scale_d, gated;
    nb::handle out, out_dtype, preactivation, amax, row_sums, column_sums;
    nb::handle precision, fast_accumulation, device, kernel;
};

void read_options(Call& call, const Keywords& given, GemmOptions& options) {
    options.alpha = read_number(call.argument("alpha", given.alpha));
    options.beta = read_number(call.argument("beta", given.beta));
    options.c = call.optional_input("c", given.c);
    options.bias = call.optional_input("bias", given.bias);
    options.activation = read_activation(call.argument("activation", given.activation));
    options.epilogue = read_epilogue(call, given.epilogue, given.operands);
    options.scale_a = read_scale(call, "scale_a", given.scale_a);
    options.scale_b = read_scale(call, "scale_b", given.scale_b);
    options.scale_d = read_scale(call, "scale_d", given.scale_d);
    options.gated = read_flag(call.argument("gated", given.gated));
    options.preactivation = call.optional_output("preactivation", given.preactivation);
    options.amax = call.optional_output("amax", given.amax);
    options.row_sums = call.optional_output("row_sums", given.row_sums);
    options.column_sums = call.optional_output("column_sums", given.column_sums);
    options.fast_accumulation = read_flag(call.argument("fast_accumulation", given.fast_accumulation));
}

/// A call of either operator, read from Python's values.
template <bool grouped>
class Product final : public OperatorCall<GemmOptions> {
public:
    static constexpr const char* operation = grouped ? "grouped_gemm" : "gemm";

    Product(const nb::tuple& values, Output output) : Product(values, keywords(values), output) {}

    static nb::handle operands(const nb::tuple& values) { return keywords(values).operands; }

private:
    /// They follow a, b and any offsets.
    static Keywords keywords(const nb::tuple& values) { return unpack<Keywords>(values, grouped ? 3 : 2); }

    Product(const nb::tuple& values, const Keywords& given, Output output)
        : OperatorCall({operation, "a", values[0]}, given), b_(call_.input("b", values[1])),
          offsets_(grouped ? std::make_optional<Offsets>(call_, values[2]) : std::nullopt),
          d_(read_rest(given, output)) {}

    /// Reads the options, and returns the output.
    Tensor read_rest(const Keywords& given, Output output) {
        read_options(call_, given, options_);
        const Tensor& a = call_.first();
        const Dimensions shape = offsets_ ? grouped_gemm_shape(a, b_, offsets_->tensor(), options_.gated)
                                          : gemm_shape(a, b_, options_.gated);
        return typed_output(output, given, shape, [&] { return usual_dtype(given); });
    }

    /// The library takes a scale of 1 for none, but a result's type must not depend on a scale's value.
    [[nodiscard]] DType usual_dtype(const Keywords& given) const {
        const DType dtype = gemm_dtype(call_.first(), b_, options_);
        const bool is_scaled = !given.scale_a.is_none() || !given.scale_b.is_none();
        return dtype == DType::i32 && is_scaled ? DType::f32 : dtype;
    }

    [[nodiscard]] Plan plan() const override {
        return offsets_ ? plan_grouped_gemm(call_.first(), b_, offsets_->tensor(), d_, options_)
                        : plan_gemm(call_.first(), b_, d_, options_);
    }

    Tensor b_;
    std::optional<Offsets> offsets_;
    Tensor d_;
};

} // namespace

void bind_gemm(nb::module_& module) {
    bind_operator<Product<false>>(module);
    bind_operator<Product<true>>(module);
}

} // namespace tilework::python
