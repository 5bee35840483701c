// Everything that the command writes as JSON. Each text ends in a newline.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bench/measurement.hpp"
#include "commands/synthetic.hpp"
#include "replay/outcome.hpp"
#include "tilework/device.hpp"
#include "tilework/plan.hpp"
#include "tilework/tuning.hpp"

namespace tilework::cli {

std::string devices_json(const std::vector<DeviceInfo>& devices);

std::string targets_json(const std::vector<TargetInfo>& targets);

std::string bench_json(const Synthetic& problem, const DeviceInfo& device, std::int64_t copies,
                       const std::vector<Measurement>& measurements);

std::string replay_json(const DeviceInfo& device, const std::vector<Replayed>& calls,
                        const std::vector<std::int64_t>& skipped_lines);

std::string tune_json(const DeviceInfo& device, const std::vector<TuningResult>& results);

/// A compiled kernel and the names of its files.
struct SavedKernel {
    CompiledKernel kernel;
    std::string source_file;
    std::string binary_file;
};

std::string launch_json(const Synthetic& problem, const Plan& plan, const std::vector<SavedKernel>& launches);

} // namespace tilework::cli
