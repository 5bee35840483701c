// `tilework bench`: verifies kernels on random data, then times them.
#include <algorithm>
#include <iostream>
#include <memory>

#include "bench/measurement.hpp"
#include "commands/commands.hpp"
#include "commands/device_choice.hpp"
#include "commands/json_reports.hpp"
#include "commands/synthetic.hpp"
#include "terminal/format.hpp"

namespace tilework::cli {
namespace {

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
    if (choices.explain) {
        std::cout << to_string(problem->plan({}, {.device = device.device, .kernel = choices.kernel}))
                  << '\n';
    }
    const std::vector<Measurement> measurements =
        measure(*problem, device, choices.kernel, arguments.all_kernels);
    if (arguments.json) {
        std::cout << bench_json(*problem, device, copies_to_rotate(device, problem->bytes()), measurements);
    } else {
        print_report(*problem, device, measurements);
    }
}

} // namespace tilework::cli
