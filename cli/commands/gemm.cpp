// `tilework gemm`: multiplies tensors from files.
#include <iostream>
#include <optional>

#include "commands/choices.hpp"
#include "commands/commands.hpp"
#include "commands/device_choice.hpp"
#include "commands/inputs.hpp"
#include "files/tensor_file.hpp"
#include "terminal/format.hpp"
#include "terminal/progress.hpp"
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
struct LoadedGemm {
    Inputs inputs;
    Tensor a;
    Tensor b;
    GemmOptions options;
    Array d;

    LoadedGemm(const GemmArguments& arguments, const GemmChoices& choices)
        : inputs(parse_optional_dtype(choices.dtype)),
          a(read_factor(inputs, arguments.a, choices.dtype, choices.transpose_a)),
          b(read_factor(inputs, arguments.b, choices.b_dtype.empty() ? choices.dtype : choices.b_dtype,
                        choices.transpose_b)),
          options(read_options(inputs, arguments)),
          d(parse_optional_dtype(choices.out_dtype).value_or(usual_output_type(a, b, options)),
            gemm_shape(a, b, choices.gated)) {}

    [[nodiscard]] Plan plan(Device device) const {
        GemmOptions on_device = options;
        on_device.device = device;
        return plan_gemm(a, b, d.tensor(), on_device);
    }

    void verify(const Tensor& result, const std::string& subject, bool from_cpu) const {
        const Verdict verdict = judge(result, gemm_reference(a, b, d.tensor().dtype(), options, from_cpu));
        require_passed(verdict, subject);
        std::cout << "verified " << verdict.summary << '\n';
    }
};

void check_result(const LoadedGemm& job, const std::string& argument) {
    // Planning refuses operands that do not fit, which the reference relies on.
    static_cast<void>(job.plan(Device{}));
    const Array result = read_tensor(argument);
    if (result.tensor().shape() != job.d.tensor().shape()) {
        throw InvalidArgument(text(argument, " is ", to_string(result.tensor().shape()),
                                   ", but the product is ", to_string(job.d.tensor().shape())));
    }
    job.verify(result.tensor(), argument, false);
}

void run_plan(const Plan& plan, const Array& output) {
    const Progress progress("multiplying");
    output.poison();
    plan.run();
}

} // namespace

void run_gemm(const GemmArguments& arguments) {
    const bool runs = !arguments.output.empty() || arguments.verify;
    if (!runs && !arguments.choices.explain && arguments.check.empty()) {
        throw InvalidArgument("gemm: give -o FILE for the result, or one of --verify, --explain and --check");
    }
    std::optional<TensorDestination> destination;
    if (!arguments.output.empty()) {
        destination.emplace(arguments.output, "d");
    }
    const LoadedGemm job(arguments, arguments.choices);
    if (!arguments.check.empty()) {
        check_result(job, arguments.check);
        return;
    }

    const DeviceInfo device = choose_device(
        arguments.device, [&](const DeviceInfo& candidate) { job.plan(candidate.device).prepare(); });
    const Plan plan = job.plan(device.device);
    std::cout << "gemm " << shape_and_type(job.a) << " by " << shape_and_type(job.b) << " on "
              << device_title(device) << ": " << plan.kernel() << '\n';
    if (arguments.choices.explain) {
        std::cout << to_string(plan) << '\n';
    }
    if (runs) {
        run_plan(plan, job.d);
    }
    if (arguments.verify) {
        job.verify(job.d.tensor(), plan.kernel(), device.device.kind == DeviceKind::cpu);
    }
    if (destination) {
        destination->write(job.d);
        std::cout << "wrote " << shape_and_type(job.d.tensor()) << " to " << arguments.output << '\n';
    }
}

} // namespace tilework::cli
