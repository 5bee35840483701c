// `tilework bench`: verifies kernels on random data, then times them.
#include <algorithm>
#include <exception>
#include <iostream>
#include <memory>

#include "arrays/array.hpp"
#include "bench/measurement.hpp"
#include "commands/commands.hpp"
#include "commands/device_choice.hpp"
#include "commands/json_reports.hpp"
#include "commands/synthetic.hpp"
#include "terminal/format.hpp"
#include "terminal/progress.hpp"

namespace tilework::cli {
namespace {

/// The problem's tensors on the device, in as many copies as timing needs.
class Workload {
public:
    Workload(const Synthetic& problem, const DeviceInfo& device)
        : problem_(problem), copies_(copies_to_rotate(device, problem.bytes())),
          inputs_(Device{}, problem.input_bytes()),
          memory_(device.device, problem.bytes() * static_cast<std::size_t>(copies_)) {
        problem.draw_inputs(Block::of(inputs_));
        for (std::int64_t copy = 0; copy < copies_; ++copy) {
            memory_.upload(inputs_.data(), inputs_.size(), offset(copy));
            blocks_.push_back(Block::of(memory_, offset(copy)));
        }
        judge_ = problem.judge_for(Block::of(inputs_), device.device.kind);
    }

    [[nodiscard]] std::int64_t copies() const { return copies_; }

    [[nodiscard]] Plan plan(const std::string& kernel) const {
        return problem_.plan(blocks_.front(), {.kernel = kernel});
    }

    /// They share one workspace, which lasts as long as the workload.
    std::vector<Contender> contenders(const std::vector<Measurement>& measurements) {
        std::vector<Plan> plans;
        std::size_t workspace_bytes = 0;
        for (const Measurement& measurement : measurements) {
            plans.push_back(measurement.plan);
            workspace_bytes = std::max(workspace_bytes, measurement.plan.workspace());
        }
        workspace_ = Buffer(memory_.device(), workspace_bytes);
        return problem_.contenders(plans, blocks_, {workspace_.data(), workspace_.size()});
    }

    /// Runs the contender once, on outputs that are poisoned instead of holding an earlier kernel's result.
    [[nodiscard]] Verdict verify(const Contender& contender) const {
        const std::int64_t copy = copies_ - 1;
        const std::vector<Slot> slots = problem_.outputs();
        std::vector<Array> outputs;
        for (const Slot& slot : slots) {
            const Array& output = outputs.emplace_back(slot.dtype, slot.shape);
            output.poison();
            memory_.upload(output.memory().data(), output.memory().size(), offset(copy) + slot.offset);
        }
        contender(nullptr, copy);
        for (std::size_t index = 0; index < slots.size(); ++index) {
            const std::span<std::byte> bytes = outputs[index].memory();
            memory_.download(bytes.data(), bytes.size(), offset(copy) + slots[index].offset);
        }
        return judge_(outputs);
    }

private:
    [[nodiscard]] std::size_t offset(std::int64_t copy) const {
        return problem_.bytes() * static_cast<std::size_t>(copy);
    }

    const Synthetic& problem_;
    std::int64_t copies_;
    Buffer inputs_;
    Buffer memory_;
    Buffer workspace_;
    std::vector<Block> blocks_;
    Synthetic::Judge judge_;
};

/// The planner's choice first. `filter` is a part of the kernels' names.
std::vector<Measurement> plan_kernels(const Workload& workload, const std::string& filter, bool all_kernels) {
    const Plan planned = workload.plan(filter);
    std::vector<Measurement> measurements{{.plan = planned, .planned = true}};
    if (all_kernels) {
        for (const RejectedKernel& rival : planned.rejected()) {
            if (rival.applicable && rival.kernel.find(filter) != std::string::npos) {
                measurements.push_back({.plan = workload.plan(rival.kernel)});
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

void print_report(const Synthetic& problem, const DeviceInfo& device,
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

void run_bench(const BenchArguments& arguments) {
    const Choices& choices = arguments.recipe->common_choices();
    std::unique_ptr<Synthetic> problem;
    const DeviceInfo device = choose_device(arguments.device, [&](const DeviceInfo& candidate) {
        problem = arguments.recipe->make(candidate.device.kind);
        problem->plan({}, {.device = candidate.device, .kernel = choices.kernel}).prepare();
    });
    Workload workload(*problem, device);
    std::vector<Measurement> measurements = plan_kernels(workload, choices.kernel, arguments.all_kernels);
    if (choices.explain) {
        std::cout << to_string(measurements.front().plan) << '\n';
    }

    prepare_each(measurements);
    const std::vector<Contender> contenders = workload.contenders(measurements);
    verify_each(measurements, contenders, workload);
    if (device.device.kind != DeviceKind::emu) {
        rank_by_time(measurements, time_interleaved(device.device, contenders, workload.copies()));
    }

    if (arguments.json) {
        std::cout << bench_json(*problem, device, workload.copies(), measurements);
    } else {
        print_report(*problem, device, measurements);
    }
}

} // namespace tilework::cli
