// Refuses work that would exhaust the memory or run for hours, before any of it starts.
#pragma once

#include "commands/synthetic.hpp"

namespace tilework::cli {

/// Throws Unsupported if verifying the plan needs more memory than the host or the device has free. Linux
/// would grant such an allocation, and kill the process later.
void require_memory(const Synthetic& problem, const Plan& plan, const DeviceInfo& device);

/// A rough figure for verifying and timing the plan, which may be off severalfold either way.
double expected_seconds(const Synthetic& problem, const Plan& plan, const DeviceInfo& device);

/// Throws Unsupported for too much memory or too many seconds.
void require_limits(const Synthetic& problem, const Plan& plan, const DeviceInfo& device,
                    std::int64_t max_seconds);

} // namespace tilework::cli
