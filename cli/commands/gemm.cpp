// `tilework gemm`: multiplies tensors from files.
#include "commands/choices.hpp"
#include "commands/commands.hpp"
#include "commands/file_job.hpp"
#include "commands/inputs.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"
#include "verify/gemm_reference.hpp"

namespace tilework::cli {
namespace {

Tensor read_factor(Inputs& inputs, const std::string& argument, const std::string& type_name,
                   bool transpose) {
    const Tensor tensor = inputs.read_as(argument, parse_optional_dtype(type_name));
    // As in NumPy, a vector is its own transpose.
    return transpose && tensor.rank() > 1 ? tensor.transposed() : tensor;
}

GemmOptions read_options(Inputs& inputs, const GemmArguments& arguments) {
    GemmOptions options = options_of(arguments.choices);
    options.alpha = arguments.alpha;
    options.beta = arguments.beta;
    options.scale_a = inputs.read_scale(arguments.scale_a);
    options.scale_b = inputs.read_scale(arguments.scale_b);
    options.scale_d = inputs.read_scale(arguments.scale_d);
    if (!arguments.c.empty()) {
        options.c = inputs.read(arguments.c);
    }
    if (!arguments.bias.empty()) {
        options.bias = inputs.read(arguments.bias);
    }
    if (!arguments.epilogue.empty()) {
        options.epilogue = parse_epilogue(arguments.epilogue, inputs.read_operands(arguments.operands));
    }
    return options;
}

DType usual_output_type(const Tensor& a, const Tensor& b, const GemmOptions& options) {
    try {
        return gemm_dtype(a, b, options);
    } catch (const Error& error) {
        throw InvalidArgument(text(error.what(), ". Choose the types with --dtype and --b-dtype."));
    }
}

/// The inputs that the arguments name, and an output for them.
class LoadedGemm final : public FileJob {
public:
    LoadedGemm(const GemmArguments& arguments, const GemmChoices& choices)
        : inputs_(parse_optional_dtype(choices.dtype)),
          a_(read_factor(inputs_, arguments.a, choices.dtype, choices.transpose_a)),
          b_(read_factor(inputs_, arguments.b, choices.b_dtype.empty() ? choices.dtype : choices.b_dtype,
                         choices.transpose_b)),
          options_(read_options(inputs_, arguments)),
          d_(parse_optional_dtype(choices.out_dtype).value_or(usual_output_type(a_, b_, options_)),
             gemm_shape(a_, b_, choices.gated)) {}

    [[nodiscard]] std::string title() const override {
        return text("gemm ", shape_and_type(a_), " by ", shape_and_type(b_));
    }

    [[nodiscard]] const Array& output() const override { return d_; }

    [[nodiscard]] Plan plan(Device device) const override {
        GemmOptions on_device = options_;
        on_device.device = device;
        return plan_gemm(a_, b_, d_.tensor(), on_device);
    }

    [[nodiscard]] Verdict verdict_on(const Tensor& result, bool from_cpu) const override {
        return judge(result, gemm_reference(a_, b_, d_.tensor().dtype(), options_, from_cpu));
    }

private:
    Inputs inputs_;
    Tensor a_;
    Tensor b_;
    GemmOptions options_;
    Array d_;
};

} // namespace

void run_gemm(const GemmArguments& arguments) {
    run_file_job({.command = "gemm", .tensor = "d", .result = "the product"}, arguments,
                 arguments.choices.explain,
                 [&] { return std::make_unique<LoadedGemm>(arguments, arguments.choices); });
}

} // namespace tilework::cli
