// Picks the device that a subcommand runs on.
#include "commands/device_choice.hpp"

#include <iostream>

#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {

DeviceInfo choose_device(const std::string& device_name,
                         const std::function<void(const DeviceInfo&)>& prepare) {
    if (device_name.empty()) {
        for (const DeviceInfo& device : devices()) {
            if (device.device.kind == DeviceKind::cpu) {
                continue;
            }
            try {
                prepare(device);
                return device;
            } catch (const Unsupported& refusal) {
                std::cerr << "tilework: not using " << device.name << ": " << refusal.what() << '\n';
            }
        }
    }
    DeviceInfo device = describe(device_name.empty() ? Device{} : parse_device(device_name));
    prepare(device);
    return device;
}

DeviceInfo choose_device_with_kernels(const std::string& device_name) {
    return choose_device(device_name, [](const DeviceInfo& candidate) {
        if (!candidate.has_kernels) {
            throw Unsupported("tilework has no kernels for " + device_title(candidate));
        }
    });
}

std::string device_title(const DeviceInfo& device) {
    if (device.device.kind == DeviceKind::emu) {
        return text(device.name, " (", device.description, ")");
    }
    const std::string threads =
        text(", ", device.processors, device.processors == 1 ? " thread" : " threads");
    return text(device.name, " (", device.description, ", ", device.target,
                device.device.kind == DeviceKind::cpu ? threads : "", ")");
}

} // namespace tilework::cli
