// `tilework bench --replay`: verifies and times the calls that other programs' command lines describe.
#include <algorithm>
#include <iostream>
#include <map>
#include <set>

#include "bench/limits.hpp"
#include "commands/device_choice.hpp"
#include "commands/json_reports.hpp"
#include "replay/calls.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

Measurement measure_within(const Synthetic& problem, const DeviceInfo& device, std::int64_t max_seconds) {
    require_limits(problem, problem.plan({}, {.device = device.device}), device, max_seconds);
    return measure(problem, device, "", false).front();
}

/// Rows appear as they are done, so their widths are fixed beforehand.
void print_row(const std::vector<std::string>& cells, bool is_timed) {
    std::vector<std::size_t> widths = {4, 8, 5, 44};
    if (is_timed) {
        widths.insert(widths.begin() + 3, {8, 13});
    }
    std::cout << format_row(cells, widths) << std::flush;
}

void print_call(const Replayed& call, bool is_timed) {
    const auto& [status, reason, problem, measurement] = *call.outcome;
    std::vector<std::string> cells = {text(call.line), std::string(name(status))};
    if (!measurement) {
        cells.push_back(reason + (problem ? " [" + problem->title() + ']' : ""));
    } else {
        cells.push_back(fixed(measurement->verdict.worst_share, 3));
        if (const std::optional<Timing>& timing = measurement->timing) {
            cells.push_back(format_seconds(timing->seconds));
            cells.push_back(format_rate(problem->operations() / timing->seconds));
        }
        cells.push_back(measurement->plan.kernel());
        cells.push_back(problem->title() +
                        (call.first_line ? text(" (as line ", *call.first_line, ')') : ""));
    }
    print_row(cells, is_timed);
}

/// "line 3", or "lines 3, 7, 9", with only the first of many.
std::string list_lines(const std::set<std::int64_t>& lines) {
    constexpr std::size_t most_listed = 12;
    std::string list = lines.size() == 1 ? "line " : "lines ";
    std::size_t listed = 0;
    for (const std::int64_t line : lines) {
        if (listed == most_listed) {
            return text(list, " and ", lines.size() - listed, " more");
        }
        list += text(listed++ > 0 ? ", " : "", line);
    }
    return list;
}

void require_all_verified(const std::vector<Replayed>& calls) {
    std::set<std::int64_t> failed;
    std::set<std::int64_t> refused;
    for (const Replayed& call : calls) {
        if (call.outcome->status != Status::verified) {
            (call.outcome->status == Status::failed ? failed : refused).insert(call.line);
        }
    }
    const std::string refusals = "could not run " + list_lines(refused);
    if (!failed.empty()) {
        throw Error(text(list_lines(failed), " failed", refused.empty() ? "" : "; " + refusals));
    }
    if (!refused.empty()) {
        throw InvalidArgument(refusals);
    }
}

class Replayer {
public:
    Replayer(const ReplayArguments& arguments, const DeviceInfo& device)
        : arguments_(arguments), device_(device) {}

    [[nodiscard]] const std::vector<Replayed>& calls() const { return calls_; }
    [[nodiscard]] bool is_timed() const { return device_.device.kind != DeviceKind::emu; }

    void replay(const PastedCommand& command) {
        Calls problems;
        const Outcome reading = outcome_of([&] { problems = calls_of(command, device_); });
        if (reading.status != Status::verified) {
            report({command.line, command.program, std::nullopt, std::make_shared<Outcome>(reading)});
        }
        for (std::unique_ptr<Synthetic>& problem : problems) {
            const auto [entry, is_new] = first_calls_.try_emplace(identity_of(*problem), calls_.size());
            if (is_new) {
                report({command.line, command.program, std::nullopt, run(std::move(problem))});
            } else {
                const Replayed& first = calls_[entry->second];
                report({command.line, command.program, first.line, first.outcome});
            }
        }
    }

private:
    [[nodiscard]] std::shared_ptr<Outcome> run(std::unique_ptr<Synthetic> problem) const {
        std::optional<Measurement> measurement;
        auto outcome = std::make_shared<Outcome>(
            outcome_of([&] { measurement = measure_within(*problem, device_, arguments_.max_seconds); }));
        outcome->problem = std::move(problem);
        outcome->measurement = std::move(measurement);
        return outcome;
    }

    void report(const Replayed& call) {
        calls_.push_back(call);
        if (!arguments_.json) {
            print_call(call, is_timed());
        }
    }

    const ReplayArguments& arguments_;
    const DeviceInfo& device_;
    std::vector<Replayed> calls_;
    /// A log has a line for every call of a layer, and one run serves for all of them.
    std::map<std::string, std::size_t> first_calls_;
};

} // namespace

void run_replay(const ReplayArguments& arguments) {
    const Log log = read_commands(arguments.file);
    const DeviceInfo device = choose_device_with_kernels(arguments.device);
    Replayer replayer(arguments, device);
    if (!arguments.json) {
        std::cout << "replaying on " << device_title(device) << '\n';
        print_row(replayer.is_timed()
                      ? std::vector<std::string>{"line", "status", "error", "time", "rate", "kernel", "call"}
                      : std::vector<std::string>{"line", "status", "error", "kernel", "call"},
                  replayer.is_timed());
    }
    for (const PastedCommand& command : log.commands) {
        replayer.replay(command);
    }

    const std::vector<Replayed>& calls = replayer.calls();
    if (arguments.json) {
        std::cout << replay_json(device, calls, log.skipped_lines);
    } else {
        const auto verified = std::ranges::count_if(
            calls, [](const Replayed& call) { return call.outcome->status == Status::verified; });
        std::cout << "verified " << verified << " of " << calls.size()
                  << " against f64; an error is the worst one's share of its bound\n"
                  << (replayer.is_timed() ? ""
                                          : "not timed: the emulator's speed says nothing about the GPU's\n");
        if (!log.skipped_lines.empty()) {
            std::cout << "found no command in "
                      << list_lines({log.skipped_lines.begin(), log.skipped_lines.end()}) << '\n';
        }
    }
    std::cout.flush();
    require_all_verified(calls);
}

} // namespace tilework::cli
