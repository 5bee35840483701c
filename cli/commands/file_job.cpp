// The course of a subcommand that computes one tensor from files: plan, run, verify and write.
#include "commands/file_job.hpp"

#include <iostream>
#include <optional>

#include "commands/device_choice.hpp"
#include "files/tensor_file.hpp"
#include "terminal/format.hpp"
#include "terminal/progress.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

void verify(const FileJob& job, const Tensor& result, const std::string& subject, bool from_cpu) {
    const Verdict verdict = job.verdict_on(result, from_cpu);
    require_passed(verdict, subject);
    std::cout << "verified " << verdict.summary << '\n';
}

void check_result(const FileJob& job, const std::string& argument, const char* result_name) {
    // Planning refuses operands that do not fit, which the reference relies on.
    static_cast<void>(job.plan(Device{}));
    const Array result = read_tensor(argument);
    const Dimensions& shape = job.output().tensor().shape();
    if (result.tensor().shape() != shape) {
        throw InvalidArgument(text(argument, " is ", to_string(result.tensor().shape()), ", but ",
                                   result_name, " is ", to_string(shape)));
    }
    verify(job, result.tensor(), argument, false);
}

void run_plan(const Plan& plan, const Array& output) {
    const Progress progress("multiplying");
    output.poison();
    plan.run();
}

} // namespace

void run_file_job(const JobNames& names, const JobArguments& arguments, bool explain,
                  const std::function<std::unique_ptr<FileJob>()>& load) {
    const bool runs = !arguments.output.empty() || arguments.verify;
    if (!runs && !explain && arguments.check.empty()) {
        throw InvalidArgument(
            text(names.command, ": give -o FILE for the result, or one of --verify, --explain and --check"));
    }
    std::optional<TensorDestination> destination;
    if (!arguments.output.empty()) {
        destination.emplace(arguments.output, names.tensor);
    }
    const std::unique_ptr<FileJob> job = load();
    if (!arguments.check.empty()) {
        check_result(*job, arguments.check, names.result);
        return;
    }

    const DeviceInfo device = choose_device(
        arguments.device, [&](const DeviceInfo& candidate) { job->plan(candidate.device).prepare(); });
    const Plan plan = job->plan(device.device);
    const Array& output = job->output();
    std::cout << job->title() << " on " << device_title(device) << ": " << plan.kernel() << '\n';
    if (explain) {
        std::cout << to_string(plan) << '\n';
    }
    if (runs) {
        run_plan(plan, output);
    }
    if (arguments.verify) {
        verify(*job, output.tensor(), plan.kernel(), device.device.kind == DeviceKind::cpu);
    }
    if (destination) {
        destination->write(output);
        std::cout << "wrote " << shape_and_type(output.tensor()) << " to " << arguments.output << '\n';
    }
}

} // namespace tilework::cli
