// Plans in the C API.
#include "c_api/plan.hpp"

using tilework::detail::c_api::guarded;
using tilework::detail::c_api::required;

void tilework_plan_destroy(tilework_plan* plan) {
    delete plan;
}

const char* tilework_plan_kernel(const tilework_plan* plan) {
    return plan == nullptr ? nullptr : plan->plan.kernel().c_str();
}

const char* tilework_plan_instruction(const tilework_plan* plan) {
    return plan == nullptr ? nullptr : plan->plan.instruction().c_str();
}

const char* tilework_plan_target(const tilework_plan* plan) {
    return plan == nullptr ? nullptr : plan->plan.target().c_str();
}

size_t tilework_plan_workspace_bytes(const tilework_plan* plan) {
    return plan == nullptr ? 0 : plan->plan.workspace();
}

size_t tilework_plan_note_count(const tilework_plan* plan) {
    return plan == nullptr ? 0 : plan->plan.notes().size();
}

const char* tilework_plan_note(const tilework_plan* plan, size_t index) {
    return index < tilework_plan_note_count(plan) ? plan->plan.notes()[index].c_str() : nullptr;
}

tilework_status tilework_plan_rejected(const tilework_plan* plan, const tilework_rejected_kernel** kernels,
                                       size_t* count) {
    return guarded([&] {
        const std::scoped_lock lock(required(plan, "plan").rivals_lock);
        if (plan->rival_views.empty()) {
            plan->rivals = plan->plan.rejected();
            plan->rival_views.reserve(plan->rivals.size());
            for (const auto& [kernel, reason, applicable] : plan->rivals) {
                plan->rival_views.push_back({kernel.c_str(), reason.c_str(), applicable ? 1 : 0});
            }
        }
        required(kernels, "kernels") = plan->rival_views.data();
        required(count, "count") = plan->rival_views.size();
    });
}

tilework_status tilework_plan_prepare(const tilework_plan* plan) {
    return guarded([&] { required(plan, "plan").plan.prepare(); });
}

tilework_status tilework_plan_run(const tilework_plan* plan) {
    return guarded([&] { required(plan, "plan").plan.run(); });
}

tilework_status tilework_plan_run_on(const tilework_plan* plan, void* stream, void* workspace,
                                     size_t workspace_bytes) {
    return guarded([&] { required(plan, "plan").plan.run(stream, {workspace, workspace_bytes}); });
}
