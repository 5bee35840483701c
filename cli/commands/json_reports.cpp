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
constexpr int replay_format_version = 1;
constexpr int tune_format_version = 1;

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

template <class Value>
Json value_of(const Value& value) {
    return value;
}

Json value_of(const Dimensions& values) {
    return std::vector(values.begin(), values.end());
}

Json problem_fields(const Synthetic& problem) {
    Json fields;
    for (const auto& [key, value] : problem.fields()) {
        fields[key] = std::visit([](const auto& held) { return value_of(held); }, value);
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

Json result_fields(const Synthetic& problem, const Measurement& measurement) {
    const std::optional<Timing>& timing = measurement.timing;
    return {
        {"plan", plan_fields(measurement.plan)},
        {"planned", measurement.planned},
        {"seconds", timing ? Json(timing->seconds) : Json()},
        {"spread", timing ? Json(timing->spread) : Json()},
        {"flops", timing ? Json(problem.operations() / timing->seconds) : Json()},
        {"verified_elements", measurement.verdict.checked},
        {"worst_share_of_bound", measurement.verdict.worst_share},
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
        results.push_back(result_fields(problem, measurement));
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

std::string replay_json(const DeviceInfo& device, const std::vector<Replayed>& calls,
                        const std::vector<std::int64_t>& skipped_lines) {
    Json list = Json::array();
    for (const auto& [line, program, first_line, outcome] : calls) {
        const auto& [status, reason, problem, measurement] = *outcome;
        list.push_back({
            {"line", line},
            {"program", program},
            {"status", name(status)},
            {"reason", measurement ? Json() : Json(reason)},
            {"repeats_line", first_line ? Json(*first_line) : Json()},
            {"problem", problem ? problem_fields(*problem) : Json()},
            {"result", measurement ? result_fields(*problem, *measurement) : Json()},
        });
    }
    return print({
        {"format_version", replay_format_version},
        {"tilework_version", version()},
        {"device", device_fields(device)},
        {"calls", list},
        {"skipped_lines", skipped_lines},
    });
}

std::string tune_json(const DeviceInfo& device, const std::vector<TuningResult>& results) {
    const auto or_null = [](const std::string& words) { return words.empty() ? Json() : Json(words); };
    Json problems = Json::array();
    for (const TuningResult& result : results) {
        Json trials = Json::array();
        for (const auto& [kernel, failure, seconds, spread] : result.trials) {
            trials.push_back({{"kernel", kernel},
                              {"failure", or_null(failure)},
                              {"seconds", seconds > 0 ? Json(seconds) : Json()},
                              {"spread", seconds > 0 ? Json(spread) : Json()}});
        }
        problems.push_back({{"problem", result.problem},
                            {"kernel", or_null(result.kernel)},
                            {"default_kernel", or_null(result.default_kernel)},
                            {"error", or_null(result.error)},
                            {"trials", trials}});
    }
    return print({{"format_version", tune_format_version},
                  {"tilework_version", version()},
                  {"device", device_fields(device)},
                  {"tuning_file", or_null(tuning_file())},
                  {"problems", problems}});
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
