// Everything that the command writes as JSON, in one file because the JSON library is slow to compile.
#include "commands/json_reports.hpp"

#include <nlohmann/json.hpp>

#include "tilework/version.hpp"

namespace tilework::cli {
namespace {

using Json = nlohmann::ordered_json;

/// Each goes up when a field of its report is removed or changes its meaning.
constexpr int bench_format_version = 1;
constexpr int launch_format_version = 1;

std::string print(const Json& report) {
    return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json device_fields(const DeviceInfo& device) {
    return {
        {"name", device.name},
        {"description", device.description},
        {"target", device.target},
        {"processors", device.processors},
        {"memory_bytes", device.memory_bytes},
        {"cache_bytes", device.cache_bytes},
        {"has_kernels", device.has_kernels},
    };
}

Json problem_fields(const Synthetic& problem) {
    Json fields;
    for (const auto& [key, value] : problem.fields()) {
        fields[key] = std::visit([](auto held) { return Json(held); }, value);
    }
    return fields;
}

Json plan_fields(const Plan& plan) {
    return {
        {"kernel", plan.kernel()}, {"instruction", plan.instruction()},
        {"target", plan.target()}, {"workspace_bytes", plan.workspace()},
        {"notes", plan.notes()},
    };
}

} // namespace

std::string devices_json(const std::vector<DeviceInfo>& devices) {
    Json list = Json::array();
    for (const DeviceInfo& device : devices) {
        list.push_back(device_fields(device));
    }
    return print(list);
}

std::string targets_json(const std::vector<TargetInfo>& targets) {
    Json list = Json::array();
    for (const TargetInfo& target : targets) {
        list.push_back({
            {"name", target.name},
            {"family", target.family},
            {"wave_size", target.wave_size},
            {"shared_memory_bytes", target.shared_memory_bytes},
            {"instruction", target.instruction},
            {"fp8", target.fp8},
            {"oldest_compiler", target.oldest_compiler},
        });
    }
    return print(list);
}

std::string bench_json(const Synthetic& problem, const DeviceInfo& device, std::int64_t copies,
                       const std::vector<Measurement>& measurements) {
    Json results = Json::array();
    for (const Measurement& measurement : measurements) {
        const std::optional<Timing>& timing = measurement.timing;
        results.push_back({
            {"plan", plan_fields(measurement.plan)},
            {"planned", measurement.planned},
            {"seconds", timing ? Json(timing->seconds) : Json()},
            {"spread", timing ? Json(timing->spread) : Json()},
            {"flops", timing ? Json(problem.operations() / timing->seconds) : Json()},
            {"verified_elements", measurement.verdict.checked},
            {"worst_share_of_bound", measurement.verdict.worst_share},
        });
    }
    return print({
        {"format_version", bench_format_version},
        {"tilework_version", version()},
        {"problem", problem_fields(problem)},
        {"device", device_fields(device)},
        {"rotated_copies", copies},
        {"results", results},
    });
}

std::string launch_json(const Synthetic& problem, const Plan& plan,
                        const std::vector<SavedKernel>& launches) {
    Json list = Json::array();
    for (const auto& [kernel, source_file, binary_file] : launches) {
        list.push_back({
            {"entry", kernel.entry},
            {"source", source_file},
            {"binary", binary_file},
            {"blocks", kernel.blocks},
            {"threads", kernel.threads},
            {"cluster_blocks", kernel.cluster_blocks},
            {"shared_memory_bytes", kernel.shared_memory_bytes},
            {"compiler_log", kernel.compiler_log},
        });
    }
    return print({
        {"format_version", launch_format_version},
        {"tilework_version", version()},
        {"problem", problem_fields(problem)},
        {"plan", plan_fields(plan)},
        {"launches", list},
    });
}

} // namespace tilework::cli
