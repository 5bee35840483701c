// Times kernels against each other, in a way that caches and changing clocks do not bias.
#include "tuning/timing.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "tilework/timing.hpp"

namespace tilework::detail {
namespace {

/// Long enough that the cost of starting and timing a replay does not show.
constexpr double replay_seconds = 2e-3;
constexpr double seconds_per_contender = 0.5;
constexpr std::int64_t min_rounds = 5;

/// How often something that takes `each` seconds must run to fill `total`, within limits.
std::int64_t repeats_to_fill(double total, double each, std::int64_t least, std::int64_t most) {
    return std::max(least,
                    static_cast<std::int64_t>(std::fmin(std::ceil(total / each), static_cast<double>(most))));
}

struct Recording {
    Replay replay;
    std::int64_t calls;
    /// What one replay took during the warm-up.
    double seconds;
};

Recording record_calls(Device device, const Contender& contender, std::int64_t copies, std::int64_t passes) {
    const std::int64_t calls = passes * copies;
    Replay replay = record(device, [&contender, copies, calls](Stream stream) {
        for (std::int64_t call = 0; call < calls; ++call) {
            contender(stream, call % copies);
        }
    });
    const double seconds = replay();
    return {std::move(replay), calls, seconds};
}

Recording record_long_enough(Device device, const Contender& contender, std::int64_t copies,
                             std::int64_t most_calls) {
    Recording single = record_calls(device, contender, copies, 1);
    if (single.seconds > seconds_per_contender) {
        return single;
    }
    // The first replay pays for uploading the recording, so the second gives the length.
    const std::int64_t passes = repeats_to_fill(replay_seconds, single.replay(), 1, most_calls / copies);
    return record_calls(device, contender, copies, passes);
}

Timing summarise(std::vector<double> samples) {
    std::ranges::sort(samples);
    const std::size_t last = samples.size() - 1;
    const double median = (samples[last / 2] + samples[last - last / 2]) / 2;
    return {median, (samples[last - last / 4] - samples[last / 4]) / median};
}

} // namespace

std::int64_t copies_to_rotate(const DeviceInfo& device, std::size_t bytes_per_copy) {
    if (device.device.kind == DeviceKind::cpu || device.device.kind == DeviceKind::emu) {
        return 1;
    }
    // Twice the cache, because it does not evict strictly by age.
    const auto copies = static_cast<std::int64_t>(2 * device.cache_bytes / bytes_per_copy) + 1;
    return std::min(copies, max_calls_per_replay);
}

std::vector<Timing> time_interleaved(Device device, const std::vector<Contender>& contenders,
                                     std::int64_t copies, std::int64_t most_rounds,
                                     const ProgressReport& progress, std::int64_t most_calls) {
    std::vector<Recording> recordings;
    double round_seconds = 0;
    for (const Contender& contender : contenders) {
        progress("warming up",
                 static_cast<double>(recordings.size()) / static_cast<double>(contenders.size()));
        recordings.push_back(record_long_enough(device, contender, std::min(copies, most_calls), most_calls));
        round_seconds += recordings.back().seconds;
    }

    const double budget = seconds_per_contender * static_cast<double>(contenders.size());
    const std::int64_t rounds =
        repeats_to_fill(budget, round_seconds, std::min(min_rounds, most_rounds), most_rounds);
    std::vector<std::size_t> order(contenders.size());
    std::iota(order.begin(), order.end(), std::size_t{0});
    std::mt19937 generator(std::random_device{}());
    std::vector<std::vector<double>> samples(contenders.size());
    for (std::int64_t round = 0; round < rounds; ++round) {
        progress("timing", static_cast<double>(round) / static_cast<double>(rounds));
        std::ranges::shuffle(order, generator);
        for (const std::size_t index : order) {
            samples[index].push_back(recordings[index].replay() /
                                     static_cast<double>(recordings[index].calls));
        }
    }

    std::vector<Timing> timings(samples.size());
    std::ranges::transform(samples, timings.begin(), summarise);
    return timings;
}

} // namespace tilework::detail
