// Picks the device that a subcommand runs on.
#pragma once

#include <functional>
#include <string>

#include "tilework/device.hpp"

namespace tilework::cli {

/// The device named, which is never replaced. With no name, the first GPU for which `prepare` does not throw
/// Unsupported, or else the CPU; each GPU passed over is reported. `prepare` was last called for the result.
DeviceInfo choose_device(const std::string& device_name,
                         const std::function<void(const DeviceInfo&)>& prepare);

/// The same for work that any device with kernels may do.
DeviceInfo choose_device_with_kernels(const std::string& device_name);

/// "cuda:0 (NVIDIA H100 80GB HBM3, sm_90a)"
std::string device_title(const DeviceInfo& device);

} // namespace tilework::cli
