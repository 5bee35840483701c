// Refuses work that would exhaust the memory or run for hours, before any of it starts.
#include "bench/limits.hpp"

#include <algorithm>
#include <fstream>

#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

/// The number after the word `key` in a file, or with no key the one that it starts with.
std::optional<std::size_t> number_in(const std::string& path, const std::string& key = "") {
    std::ifstream file(path);
    for (std::string word; word != key && file >> word;) {
    }
    std::size_t number = 0;
    return file >> number ? std::optional(number) : std::nullopt;
}

/// The least of the memory that is available, and the limits of the process's control group and its parents.
std::size_t free_host_bytes() {
    constexpr std::size_t kibibyte = 1024;
    const std::size_t physical = describe(Device{}).memory_bytes;
    std::size_t bytes = number_in("/proc/meminfo", "MemAvailable:").value_or(physical / kibibyte) * kibibyte;
    bytes = std::min(bytes, number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes").value_or(bytes));
    std::ifstream groups("/proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
        for (; line.starts_with("0::"); line.erase(std::min(line.rfind('/'), line.size() - 1))) {
            bytes =
                std::min(bytes, number_in("/sys/fs/cgroup" + line.substr(3) + "/memory.max").value_or(bytes));
        }
    }
    return bytes;
}

void require_room(std::size_t needed, std::size_t room, const std::string& place) {
    if (needed > room) {
        throw Unsupported(text("the call is too large: it needs ", format_bytes(needed), " of ", place,
                               " memory, and there are ", format_bytes(room)));
    }
}

/// Operations in a second on one core, as measured on 512³ products.
double emulated_rate(const std::string& instruction) {
    const auto has = [&](const char* part) { return instruction.find(part) != std::string::npos; };
    if (has("dpp")) {
        return 5e7;
    }
    return (has("mma") || has("mfma")) && !has("f64") ? 2.5e8 : 1e8;
}

/// What the plan costs, counted in the operations of a product that fills its tiles.
double work_of(const Synthetic& problem, const Plan& plan, DeviceKind device) {
    // These kernels have no tile to fill, and instead load an element for each product.
    constexpr double cost_with_load = 4;
    const std::string& kernel = plan.kernel();
    if (kernel.find("depthwise") != std::string::npos || kernel.find("conv_direct") != std::string::npos) {
        return cost_with_load * problem.operations();
    }
    return problem.tiled_operations(device == DeviceKind::cpu ? 16 : 64);
}

} // namespace

void require_memory(const Synthetic& problem, const Plan& plan, const DeviceInfo& device) {
    constexpr std::size_t most_checked = std::size_t{1} << 24U;
    const std::size_t on_device = problem.bytes() + plan.workspace();
    // The host keeps a copy of every tensor, and the reference.
    std::size_t on_host = problem.bytes();
    for (const Slot& output : problem.outputs()) {
        on_host += std::min(static_cast<std::size_t>(output.span), most_checked) * sizeof(Expectation);
    }
    if (device.device.kind == DeviceKind::cpu || device.device.kind == DeviceKind::emu) {
        on_host += on_device;
    } else {
        require_room(on_device, device.memory_bytes, device.name + "'s");
    }
    require_room(on_host, free_host_bytes(), "the host's");
}

double expected_seconds(const Synthetic& problem, const Plan& plan, const DeviceInfo& device) {
    const double work = work_of(problem, plan, device.device.kind);
    if (device.device.kind == DeviceKind::emu) {
        // Every access to memory is checked.
        constexpr double bytes_per_second = 1e7;
        return work / emulated_rate(plan.instruction()) +
               static_cast<double>(problem.bytes()) / bytes_per_second;
    }
    // One to verify, one to warm up, and the fewest rounds.
    constexpr double runs = 7;
    const double rate_of_processor = device.device.kind == DeviceKind::cpu ? 5e10 : 1e12;
    return runs * work / (rate_of_processor * std::max(device.processors, 1));
}

void require_limits(const Synthetic& problem, const Plan& plan, const DeviceInfo& device,
                    std::int64_t max_seconds) {
    require_memory(problem, plan, device);
    if (const double seconds = expected_seconds(problem, plan, device);
        seconds > static_cast<double>(max_seconds)) {
        throw Unsupported(text("it would take roughly ", fixed(seconds, 0), " s on ", device.name,
                               ", and --max-seconds is ", max_seconds));
    }
}

} // namespace tilework::cli
