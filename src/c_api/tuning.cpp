// Tuning and packs in the C API.
#include "tilework/tuning.hpp"

#include "c_api/plan.hpp"
#include "core/per_process.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

using tilework::detail::text;
using tilework::detail::c_api::guarded;
using tilework::detail::c_api::required;

namespace {

void report_failures(const tilework::TuningResult& result) {
    for (const tilework::KernelTrial& trial : result.trials) {
        if (!trial.failure.empty()) {
            tilework::detail::warn_once(
                text(trial.kernel, " failed on ", result.problem, ": ", trial.failure));
        }
    }
}

} // namespace

tilework_status tilework_tune(const tilework_plan* plan) {
    return guarded([&] { report_failures(tilework::tune(required(plan, "plan").plan)); });
}

tilework_status tilework_tune_recording(const char* path, const char* device) {
    return guarded([&] {
        const auto named = device != nullptr ? std::optional(tilework::parse_device(device)) : std::nullopt;
        for (const tilework::TuningResult& result :
             tilework::tune_recording(&required(path, "path"), named, {.on_result = report_failures})) {
            if (!result.error.empty()) {
                throw tilework::Error(text("could not tune ", result.problem, ": ", result.error));
            }
        }
    });
}

int tilework_plan_is_tuned(const tilework_plan* plan) {
    return plan != nullptr && is_tuned(plan->plan) ? 1 : 0;
}

tilework_status tilework_use_tuning_file(const char* path) {
    return guarded([&] { tilework::use_tuning_file(path != nullptr ? path : ""); });
}

tilework_status tilework_load_pack(const char* path) {
    return guarded([&] { tilework::load_pack(&required(path, "path")); });
}
