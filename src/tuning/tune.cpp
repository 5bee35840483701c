// The entry points of tuning. A plan takes the way of a recording, through its line, so both meet one entry.
#include <algorithm>
#include <iomanip>
#include <set>

#include "core/per_process.hpp"
#include "core/text.hpp"
#include "ops/planner.hpp"
#include "ops/preferences.hpp"
#include "tilework/error.hpp"
#include "tuning/recording.hpp"
#include "tuning/trials.hpp"
#include "tuning/winners.hpp"

namespace tilework {
namespace detail {
namespace {

/// The default first. The stored winner escapes the filter, or a worse kernel could replace it.
std::vector<Offer> entrants_for(const AnyProblem& problem, const DeviceInfo& device,
                                const std::string& filter) {
    const Request request{operation_of(problem), {}, device.device, "", ""};
    const std::vector<Offer> offers = ranked(offers_of(problem, request));
    std::vector<Offer> entrants = {best_offer(offers, request)};
    const Offer* winner = winner_among(offers, kind_of(device));
    for (const Offer& offer : offers) {
        if (offer.refusal.empty() && offer.name != entrants.front().name &&
            (&offer == winner || offer.name.find(filter) != std::string::npos) &&
            may_replace_default(offer, filter)) {
            entrants.push_back(offer);
        }
    }
    return entrants;
}

std::string comment_on(const TuningResult& result) {
    const auto time = [](const KernelTrial& trial) {
        return text(std::fixed, std::setprecision(1), trial.seconds * 1e6, " us");
    };
    const KernelTrial& usual = *std::ranges::find(result.trials, result.default_kernel, &KernelTrial::kernel);
    return text(time(result.trials.front()), result.kernel == usual.kernel ? ", the default"
                                             : usual.failure.empty() ? "; the default took " + time(usual)
                                                                     : "; the default failed");
}

/// Leaves the error in the result if every kernel fails.
TuningResult run_contest(const std::string& line, const DeviceInfo& device, const std::string& filter,
                         const ProgressReport& progress) {
    const AnyProblem problem = parse_problem(line);
    const std::vector<Offer> entrants = entrants_for(problem, device, filter);
    const ProgressReport quiet = [](std::string_view /*stage*/, double /*share*/) {};
    TuningResult result{.problem = line,
                        .default_kernel = entrants.front().name,
                        .trials = run_trials(problem, device, entrants, progress ? progress : quiet)};
    if (const KernelTrial& first = result.trials.front(); !first.failure.empty()) {
        result.error = text("no kernel passed its verification; ", first.kernel, ": ", first.failure);
    } else if (device.device.kind != DeviceKind::emu) {
        result.kernel = first.kernel;
    }
    return result;
}

void remember(const TuningResult& result, const DeviceInfo& device) {
    if (!result.kernel.empty()) {
        remember_winner({result.problem, kind_of(device)}, result.kernel, comment_on(result));
    }
}

DeviceInfo best_device() {
    const std::vector<DeviceInfo> present = devices();
    return *std::ranges::find_if(present, &DeviceInfo::has_kernels);
}

} // namespace
} // namespace detail

TuningResult tune(const Plan& plan, const TuningOptions& options) {
    const detail::Request& request = plan.state().choice->request;
    const detail::Call& call = *plan.state().call;
    if (!request.target.empty()) {
        throw InvalidArgument(detail::text("tune: the plan is for the target ", request.target,
                                           ", so it cannot be timed; plan for a device"));
    }
    if (call.is_empty()) {
        throw InvalidArgument("tune: the output has no elements, so no kernel runs");
    }
    detail::check_tuning_file();
    const DeviceInfo device = describe(request.device);
    TuningResult result = detail::run_contest(call.offers(request).front().problem_line(), device,
                                              request.kernel, options.progress);
    if (!result.error.empty()) {
        throw Error("tune: " + result.error);
    }
    detail::remember(result, device);
    return result;
}

std::vector<TuningResult> tune_recording(const std::string& path, std::optional<Device> device,
                                         const TuningOptions& options) {
    const std::vector<detail::RecordedProblem> recorded = detail::read_recording(path);
    const DeviceInfo info = device ? describe(*device) : detail::best_device();
    detail::check_tuning_file();
    std::vector<TuningResult> results;
    std::set<std::string> seen;
    for (const auto& [problem, kernel] : recorded) {
        if (!seen.insert(problem).second) {
            continue;
        }
        // The caller's own exceptions end the work, even if they are of the library's types.
        bool is_reporting = false;
        const auto progress = [&](std::string_view stage, double share) {
            is_reporting = true;
            options.progress ? options.progress(stage, share) : void();
            is_reporting = false;
        };
        try {
            results.push_back(detail::run_contest(problem, info, "", progress));
        } catch (const Error& error) {
            if (is_reporting || detail::is_lost(info.device)) {
                throw;
            }
            results.push_back({.problem = problem, .error = error.what()});
        }
        detail::remember(results.back(), info);
        if (options.on_result) {
            options.on_result(results.back());
        }
    }
    return results;
}

bool is_tuned(const Plan& plan) {
    return plan.state().choice->preference == detail::Preference::tuned;
}

bool is_outdated(const Plan& plan) {
    return plan.state().choice->epoch != detail::planning_epoch.load(std::memory_order_relaxed);
}

} // namespace tilework
