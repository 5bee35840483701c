// `tilework tune`: finds the fastest kernel for given, replayed or recorded problems.
#include <algorithm>
#include <iostream>
#include <set>

#include "bench/limits.hpp"
#include "commands/device_choice.hpp"
#include "commands/json_reports.hpp"
#include "replay/calls.hpp"
#include "terminal/format.hpp"
#include "terminal/progress.hpp"
#include "tilework/error.hpp"
#include "tilework/tuning.hpp"

namespace tilework::cli {
namespace {

void print_result(const TuningResult& result, bool all_kernels) {
    constexpr std::size_t shown = 5;
    std::cout << '\n' << result.problem << '\n';
    if (!result.error.empty()) {
        std::cout << "not tuned: " << result.error << '\n' << std::flush;
        return;
    }
    Table table{{"kernel", "time", "spread"}};
    std::size_t verified = 0;
    for (const auto& [kernel, failure, seconds, spread] : result.trials) {
        const bool is_default = kernel == result.default_kernel;
        verified += failure.empty() ? 1 : 0;
        if (!failure.empty()) {
            table.push_back({kernel, "", "", "FAILED: " + failure});
        } else if (all_kernels || is_default || verified <= shown) {
            table.push_back({kernel, seconds > 0 ? format_seconds(seconds) : "",
                             seconds > 0 ? fixed(100 * spread, 1) + "%" : "",
                             text(kernel == result.kernel ? "winner " : "", is_default ? "(default)" : "")});
        }
    }
    std::cout << format_table(table) << "verified " << verified << " of " << result.trials.size()
              << " kernels\n"
              << std::flush;
}

/// Prints results as they come, and decides the exit status.
class Contest {
public:
    Contest(DeviceInfo device, bool json, bool all_kernels)
        : device_(std::move(device)), json_(json), all_kernels_(all_kernels) {
        if (tuning_file().empty() && is_timed()) {
            throw InvalidArgument("there is no file for the winners; set TILEWORK_TUNING to one");
        }
        if (!json_) {
            std::cout << "tuning on " << device_title(device_) << '\n' << std::flush;
        }
    }

    [[nodiscard]] TuningOptions options() {
        return {std::ref(progress_), [this](const TuningResult& result) { add(result); }};
    }

    void add(const TuningResult& result, Status status = Status::refused) {
        progress_.clear();
        results_.push_back(result);
        has_failed_ =
            has_failed_ || (!result.error.empty() && status == Status::failed) ||
            std::ranges::any_of(result.trials, [](const auto& trial) { return !trial.failure.empty(); });
        if (!json_) {
            print_result(result, all_kernels_);
        }
    }

    void finish() const {
        const auto untuned =
            std::ranges::count_if(results_, [](const TuningResult& result) { return !result.error.empty(); });
        std::cout << (json_        ? tune_json(device_, results_)
                      : is_timed() ? text("\nremembered ", std::ssize(results_) - untuned, " of ",
                                          results_.size(), " in ", tuning_file(), '\n')
                                   : "\nnot timed: the emulator's speed says nothing about the GPU's\n")
                  << std::flush;
        if (has_failed_) {
            throw Error("some kernels failed, and were left out");
        }
        if (untuned > 0) {
            throw InvalidArgument(text("could not tune ", untuned, " of ", results_.size(), " problems"));
        }
    }

private:
    [[nodiscard]] bool is_timed() const { return device_.device.kind != DeviceKind::emu; }

    DeviceInfo device_;
    bool json_;
    bool all_kernels_;
    StagedProgress progress_;
    std::vector<TuningResult> results_;
    bool has_failed_ = false;
};

/// For tensors in the device's own memory.
Plan plan_on(const Synthetic& problem, Device device, const std::string& kernel = "") {
    return problem.plan({.device = device}, {.kernel = kernel});
}

} // namespace

void run_tune(const BenchArguments& arguments) {
    const Choices& choices = arguments.recipe->common_choices();
    std::unique_ptr<Synthetic> problem;
    const DeviceInfo device = choose_device(arguments.device, [&](const DeviceInfo& candidate) {
        problem = arguments.recipe->make(candidate.device.kind);
        plan_on(*problem, candidate.device, choices.kernel).prepare();
    });
    const Plan plan = plan_on(*problem, device.device, choices.kernel);
    require_memory(*problem, plan, device);
    Contest contest(device, arguments.json, arguments.all_kernels);
    contest.add(tune(plan, contest.options()));
    if (choices.explain) {
        std::cout << '\n' << to_string(plan_on(*problem, device.device)) << '\n';
    }
    contest.finish();
}

void run_tune_replay(const ReplayArguments& arguments) {
    const Log log = read_commands(arguments.file);
    const DeviceInfo device = choose_device_with_kernels(arguments.device);
    Contest contest(device, arguments.json, false);
    std::set<std::string> seen;
    for (const PastedCommand& command : log.commands) {
        const auto attempt = [&](const std::function<void()>& work) {
            if (const Outcome outcome = outcome_of(work); outcome.status != Status::verified) {
                contest.add({.problem = text("line ", command.line), .error = outcome.reason},
                            outcome.status);
            }
        };
        Calls problems;
        attempt([&] { problems = calls_of(command, device); });
        for (const std::unique_ptr<Synthetic>& problem : problems) {
            if (seen.insert(identity_of(*problem)).second) {
                attempt([&] {
                    const Plan plan = plan_on(*problem, device.device);
                    require_limits(*problem, plan, device, arguments.max_seconds);
                    contest.add(tune(plan, contest.options()));
                });
            }
        }
    }
    contest.finish();
}

void run_tune_recording(const ReplayArguments& arguments) {
    const DeviceInfo device = choose_device_with_kernels(arguments.device);
    Contest contest(device, arguments.json, false);
    tune_recording(arguments.file, device.device, contest.options());
    contest.finish();
}

} // namespace tilework::cli
