// The version and the devices in the C API.
#include <algorithm>
#include <span>

#include "c_api/arguments.hpp"
#include "c_api/status.hpp"
#include "tilework/version.hpp"

namespace c_api = tilework::detail::c_api;

namespace {

/// The field must hold zeros.
void copy_text(std::span<char> field, const std::string& text) {
    text.copy(field.data(), field.size() - 1);
}

tilework_device_info to_c(const tilework::DeviceInfo& device) {
    tilework_device_info info{};
    info.device = c_api::to_c(device.device);
    copy_text(info.name, device.name);
    copy_text(info.target, device.target);
    copy_text(info.description, device.description);
    info.memory_bytes = device.memory_bytes;
    info.cache_bytes = device.cache_bytes;
    info.processors = device.processors;
    info.has_kernels = device.has_kernels ? 1 : 0;
    return info;
}

} // namespace

const char* tilework_version() {
    return tilework::version()
        .data(); // NOLINT(bugprone-suspicious-stringview-data-usage): it views a literal.
}

tilework_status tilework_devices(tilework_device_info* devices, size_t capacity, size_t* count) {
    return c_api::guarded([&] {
        const std::vector<tilework::DeviceInfo> found = tilework::devices();
        c_api::required(count, "count") = found.size();
        for (std::size_t index = 0; index < std::min(capacity, found.size()); ++index) {
            (&c_api::required(devices, "devices"))[index] = to_c(found[index]);
        }
    });
}

tilework_status tilework_synchronize(tilework_device device, void* stream) {
    return c_api::guarded([&] { synchronize(c_api::read_device(device, "device"), stream); });
}
