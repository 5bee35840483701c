// `tilework bench gemm`: verifies kernels on random data, then times them.
#include <algorithm>
#include <exception>
#include <iostream>
#include <memory>

#include "arrays/array.hpp"
#include "bench/measurement.hpp"
#include "commands/commands.hpp"
#include "commands/device_choice.hpp"
#include "commands/json_reports.hpp"
#include "commands/synthetic_gemm.hpp"
#include "terminal/format.hpp"
#include "terminal/progress.hpp"
#include "verify/gemm_reference.hpp"

namespace tilework::cli {
namespace {

/// The problem's tensors on the device, in as many copies as timing needs.
class Workload {
public:
    Workload(const SyntheticGemm& problem, const DeviceInfo& device)
        : problem_(problem), copies_(copies_to_rotate(device, problem.bytes())),
          memory_(device.device, problem.bytes() * static_cast<std::size_t>(copies_)) {
        const Buffer inputs = problem.random_inputs();
        for (std::int64_t copy = 0; copy < copies_; ++copy) {
            memory_.upload(inputs.data(), inputs.size(), offset(copy));
        }
        const GemmCall host = problem.at(address_of(inputs), Device{});
        reference_ = gemm_reference(host.a, host.b, problem.out_dtype(), host.options,
                                    device.device.kind == DeviceKind::cpu);
    }

    [[nodiscard]] std::int64_t copies() const { return copies_; }

    [[nodiscard]] GemmCall call(std::int64_t copy) const {
        return problem_.at(address_of(memory_) + offset(copy), memory_.device());
    }

    /// Runs the contender once, on an output that is poisoned instead of holding an earlier kernel's result.
    [[nodiscard]] Verdict verify(const Contender& contender) const {
        const std::int64_t copy = copies_ - 1;
        const std::size_t output_offset = offset(copy) + problem_.input_bytes();
        const Array output(problem_.out_dtype(), call(copy).d.shape());
        output.poison();
        memory_.upload(output.memory().data(), output.memory().size(), output_offset);
        contender(nullptr, copy);
        memory_.download(output.memory().data(), output.memory().size(), output_offset);
        return judge(output.tensor(), reference_);
    }

private:
    [[nodiscard]] std::size_t offset(std::int64_t copy) const {
        return problem_.bytes() * static_cast<std::size_t>(copy);
    }

    const SyntheticGemm& problem_;
    std::int64_t copies_;
    Buffer memory_;
    Reference reference_;
};

/// The planner's choice first.
std::vector<Measurement> plan_kernels(GemmCall call, bool all_kernels) {
    const Plan planned = call.plan();
    std::vector<Measurement> measurements{{.plan = planned, .planned = true}};
    if (all_kernels) {
        const std::string filter = call.options.kernel;
        for (const RejectedKernel& rival : planned.rejected()) {
            if (rival.applicable && rival.kernel.find(filter) != std::string::npos) {
                call.options.kernel = rival.kernel;
                measurements.push_back({.plan = call.plan()});
            }
        }
    }
    return measurements;
}

/// Compiling takes about a second a kernel, so every core takes a share.
void prepare_each(const std::vector<Measurement>& measurements) {
    Progress progress("compiling", std::ssize(measurements));
    std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic)
    for (const Measurement& measurement : measurements) {
        try {
            measurement.plan.prepare();
        } catch (...) {
#pragma omp critical
            failure = std::current_exception();
        }
        progress.advance();
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
}

/// Builds the calls beforehand, because the CPU's timing would include that.
std::vector<Contender> make_contenders(const std::vector<Measurement>& measurements,
                                       const Workload& workload) {
    const auto calls = std::make_shared<std::vector<GemmCall>>();
    for (std::int64_t copy = 0; copy < workload.copies(); ++copy) {
        calls->push_back(workload.call(copy));
    }
    std::size_t workspace_bytes = 0;
    for (const Measurement& measurement : measurements) {
        workspace_bytes = std::max(workspace_bytes, measurement.plan.workspace());
    }
    const Buffer workspace(calls->front().d.device(), workspace_bytes);

    std::vector<Contender> contenders;
    contenders.reserve(measurements.size());
    for (const Measurement& measurement : measurements) {
        contenders.emplace_back(
            [calls, workspace, plan = measurement.plan](Stream stream, std::int64_t copy) {
                GemmCall& call = calls->at(static_cast<std::size_t>(copy));
                call.options.stream = stream;
                call.options.workspace = {workspace.data(), workspace.size()};
                gemm(plan, call.a, call.b, call.d, call.options);
            });
    }
    return contenders;
}

void verify_each(std::vector<Measurement>& measurements, const std::vector<Contender>& contenders,
                 const Workload& workload) {
    Progress progress("verifying", std::ssize(measurements));
    for (std::size_t index = 0; index < measurements.size(); ++index) {
        Measurement& measurement = measurements[index];
        measurement.verdict = workload.verify(contenders[index]);
        require_passed(measurement.verdict, measurement.plan.kernel());
        progress.advance();
    }
}

void rank_by_time(std::vector<Measurement>& measurements, const std::vector<Timing>& timings) {
    for (std::size_t index = 0; index < timings.size(); ++index) {
        measurements[index].timing = timings[index];
    }
    std::ranges::sort(measurements, {}, [](const Measurement& measurement) {
        return measurement.timing.value_or(Timing{}).seconds;
    });
}

void print_report(const SyntheticGemm& problem, const DeviceInfo& device,
                  const std::vector<Measurement>& measurements) {
    const bool timed = measurements.front().timing.has_value();
    Table table{{"kernel", "instruction"}};
    if (timed) {
        table.front().insert(table.front().end(), {"time", "spread", "rate"});
    }
    for (const auto& [plan, planned, verdict, timing] : measurements) {
        std::vector row{plan.kernel(), plan.instruction()};
        if (timing) {
            row.insert(row.end(), {format_seconds(timing->seconds), fixed(100 * timing->spread, 1) + "%",
                                   format_rate(problem.operations() / timing->seconds)});
        }
        row.emplace_back(planned && measurements.size() > 1 ? "planned" : "");
        table.push_back(std::move(row));
    }
    const Measurement& least_accurate = *std::ranges::max_element(
        measurements, {}, [](const Measurement& measurement) { return measurement.verdict.worst_share; });
    std::cout << problem.title() << ", on " << device_title(device) << '\n'
              << "verified " << least_accurate.verdict.summary << '\n'
              << (timed ? "" : "not timed: the emulator's speed says nothing about the GPU's\n")
              << format_table(table);
}

} // namespace

void bench_gemm(const BenchGemmArguments& arguments) {
    const DeviceInfo device = choose_device(arguments.device, [&](const DeviceInfo& candidate) {
        const SyntheticGemm problem(arguments.sizes, arguments.choices, candidate.device.kind);
        GemmCall call = problem.without_memory();
        call.options.device = candidate.device;
        call.plan().prepare();
    });
    const SyntheticGemm problem(arguments.sizes, arguments.choices, device.device.kind);
    const Workload workload(problem, device);
    std::vector<Measurement> measurements = plan_kernels(workload.call(0), arguments.all_kernels);
    if (arguments.choices.explain) {
        std::cout << to_string(measurements.front().plan) << '\n';
    }

    prepare_each(measurements);
    const std::vector<Contender> contenders = make_contenders(measurements, workload);
    verify_each(measurements, contenders, workload);
    if (device.device.kind != DeviceKind::emu) {
        rank_by_time(measurements, time_interleaved(device.device, contenders, workload.copies()));
    }

    if (arguments.json) {
        std::cout << bench_json(problem, device, workload.copies(), measurements);
    } else {
        print_report(problem, device, measurements);
    }
}

} // namespace tilework::cli
