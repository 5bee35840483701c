// Times kernels against each other, in a way that caches and changing clocks do not bias.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "tilework/tuning.hpp"

namespace tilework::detail {

/// Keeps a recording small. Only problems that take no longer than their launch would need more.
inline constexpr std::int64_t max_calls_per_replay = 2048;

/// Puts one call on the stream, using the given copy of the problem's tensors.
using Contender = std::function<void(Stream stream, std::int64_t copy)>;

struct Timing {
    /// The median time of one call.
    double seconds = 0;
    /// The distance between the quartiles, as a share of the median.
    double spread = 0;
};

/// How many copies of a problem's tensors a GPU must cycle through to find none of them in its cache.
std::int64_t copies_to_rotate(const DeviceInfo& device, std::size_t bytes_per_copy);

/// The contenders take turns in random order, so that all of them see the same clock speeds.
/// A turn has up to `most_calls` calls, and so uses no more copies than that.
std::vector<Timing> time_interleaved(Device device, const std::vector<Contender>& contenders,
                                     std::int64_t copies, std::int64_t most_rounds,
                                     const ProgressReport& progress,
                                     std::int64_t most_calls = max_calls_per_replay);

} // namespace tilework::detail
