// The best of many noisy times flatters its kernel, so a few finalists are timed again against the default.
#include "tuning/trials.hpp"

#include <algorithm>

#include "core/in_parallel.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"
#include "tuning/timing.hpp"
#include "tuning/workload.hpp"

namespace tilework::detail {
namespace {

constexpr double least_margin = 0.02;
constexpr std::size_t finalists = 4;
constexpr std::int64_t rounds_of_heat = 3;
constexpr std::int64_t rounds_of_final = 21;
/// A heat holds the recorded calls of all its kernels at once, and there may be hundreds of kernels.
constexpr std::int64_t calls_of_heat = 128;

struct Entrant {
    KernelTrial trial;
    std::shared_ptr<const Kernel> kernel = nullptr;
    double seconds_of_first_run = 0;
};

using Field = std::vector<Entrant*>;

Field not_failed(std::vector<Entrant>& entrants) {
    Field field;
    for (Entrant& entrant : entrants) {
        if (entrant.trial.failure.empty()) {
            field.push_back(&entrant);
        }
    }
    return field;
}

std::vector<Entrant> compile_each(const std::vector<Offer>& offers, const ProgressReport& progress) {
    std::vector<Entrant> entrants;
    entrants.reserve(offers.size());
    for (const Offer& offer : offers) {
        entrants.push_back({.trial = {.kernel = offer.name}, .kernel = offer.make()});
    }
    const auto compile = [&](std::size_t index) {
        try {
            entrants[index].kernel->prepare();
        } catch (const Unsupported&) {
            // Without a compiler there is nothing to compare.
            throw;
        } catch (const Error& error) {
            entrants[index].trial.failure = error.what();
        }
    };
    // Neighbours often share their source, and would only wait for each other.
    constexpr std::size_t prime_step = 7919;
    in_parallel(
        entrants.size(), [&](std::size_t index) { compile(index * prime_step % entrants.size()); },
        [&](double share) { progress("compiling", share); });
    return entrants;
}

void verify_each(const Field& field, const Workload& workload, const Buffer& workspace,
                 const ProgressReport& progress) {
    for (double done = 0; Entrant* entrant : field) {
        progress("verifying", done++ / static_cast<double>(field.size()));
        try {
            Verdict verdict = workload.verify(*entrant->kernel, workspace);
            entrant->trial.failure = std::move(verdict.failure);
            entrant->seconds_of_first_run = verdict.seconds;
        } catch (const Error& error) {
            if (is_lost(workspace.device())) {
                throw Error(text("tune: the kernel ", entrant->trial.kernel, " has left ",
                                 name(workspace.device()), " unusable for this process: ", error.what()));
            }
            entrant->trial.failure = error.what();
        }
    }
}

/// Kernels for lesser instruction sets would take most of a large problem's time. One run stands for theirs.
void drop_hopeless(Field& field, const Entrant* holder) {
    constexpr double long_seconds = 0.25;
    constexpr double hopeless_ratio = 4;
    const double quickest = std::ranges::min(field, {}, &Entrant::seconds_of_first_run)->seconds_of_first_run;
    std::erase_if(field, [&](Entrant* entrant) {
        entrant->trial.seconds = entrant->seconds_of_first_run;
        return entrant != holder &&
               entrant->trial.seconds > std::max(long_seconds, hopeless_ratio * quickest);
    });
}

/// Leaves the fastest first.
void race(Field& field, const Workload& workload, const Buffer& workspace, std::int64_t rounds,
          std::int64_t most_calls, const ProgressReport& progress) {
    std::vector<Contender> contenders;
    for (const Entrant* entrant : field) {
        contenders.emplace_back([&, entrant](Stream stream, std::int64_t copy) {
            workload.run(*entrant->kernel, copy, stream, workspace.data());
        });
    }
    const std::vector<Timing> timings =
        time_interleaved(workspace.device(), contenders, workload.copies(), rounds, progress, most_calls);
    for (std::size_t index = 0; index < field.size(); ++index) {
        field[index]->trial.seconds = timings[index].seconds;
        field[index]->trial.spread = timings[index].spread;
    }
    std::ranges::stable_sort(field, {}, [](const Entrant* entrant) { return entrant->trial.seconds; });
}

/// `holder` is the default, or null if that has failed.
const Entrant* fastest(Field field, Entrant* holder, Workload& workload, const Buffer& workspace,
                       const ProgressReport& progress) {
    workload.prepare_for_timing();
    drop_hopeless(field, holder);
    if (field.size() > finalists + 1) {
        race(field, workload, workspace, rounds_of_heat, calls_of_heat, progress);
        field.resize(finalists);
        if (holder != nullptr && std::ranges::find(field, holder) == field.end()) {
            field.push_back(holder);
        }
    }
    race(field, workload, workspace, rounds_of_final, max_calls_per_replay, progress);
    const auto winner = std::ranges::find_if(
        field, [&](const Entrant* rival) { return holder == nullptr || beats(rival->trial, holder->trial); });
    return winner != field.end() ? *winner : holder;
}

} // namespace

bool is_lost(Device device) {
    try {
        synchronize(device);
        return false;
    } catch (const Error&) {
        return true;
    }
}

bool beats(const KernelTrial& rival, const KernelTrial& holder) {
    return rival.seconds * (1 + std::max({least_margin, rival.spread, holder.spread})) < holder.seconds;
}

std::vector<KernelTrial> run_trials(const AnyProblem& problem, const DeviceInfo& device,
                                    const std::vector<Offer>& offers, const ProgressReport& progress) {
    progress("computing the reference", 0);
    Workload workload(problem, device);
    std::vector<Entrant> entrants = compile_each(offers, progress);
    std::size_t workspace_bytes = 0;
    for (const Entrant& entrant : entrants) {
        workspace_bytes = std::max(workspace_bytes, entrant.kernel->workspace_bytes);
    }
    const Buffer workspace(device.device, workspace_bytes);
    verify_each(not_failed(entrants), workload, workspace, progress);

    std::string winner;
    if (const Field field = not_failed(entrants); !field.empty() && device.device.kind != DeviceKind::emu) {
        Entrant* holder = field.front() == entrants.data() ? field.front() : nullptr;
        winner = fastest(field, holder, workload, workspace, progress)->trial.kernel;
    }
    std::vector<KernelTrial> trials(entrants.size());
    std::ranges::transform(entrants, trials.begin(), &Entrant::trial);
    std::ranges::stable_sort(trials, {}, [&](const KernelTrial& trial) {
        return std::tuple(trial.kernel != winner, !trial.failure.empty(), trial.seconds);
    });
    return trials;
}

} // namespace tilework::detail
