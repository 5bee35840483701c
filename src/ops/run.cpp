// Takes a checked call of any operator to its kernel, with the checks that only a run can make.
#include "core/text.hpp"
#include "ops/planner.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace {

/// The memory for the kernel, or null if it needs none or must find its own.
void* checked_workspace(const Choice& choice, const Call& call, Workspace workspace) {
    const std::size_t needed = choice.kernel->workspace_bytes;
    if (needed == 0 || workspace.data == nullptr) {
        return nullptr;
    }
    if (workspace.bytes < needed ||
        reinterpret_cast<std::intptr_t>(workspace.data) % alignment_that_counts != 0) {
        throw InvalidArgument(text(call.operation(), ": the workspace has ", workspace.bytes, " bytes at ",
                                   workspace.data, "; ", choice.name, " needs ", needed, " bytes aligned to ",
                                   alignment_that_counts));
    }
    const Footprint scratch(Matrix{workspace.data, DType::u8, 1, static_cast<std::int64_t>(needed), 0, 1});
    if (call.touches(scratch)) {
        throw InvalidArgument(text(
            call.operation(), ": the workspace overlaps a tensor of the call; it needs memory of its own"));
    }
    return workspace.data;
}

} // namespace

void run(const Choice& choice, const Call& call, Stream stream, Workspace workspace) {
    if (!choice.request.target.empty()) {
        throw InvalidArgument(text(call.operation(), ": the plan is for the target ", choice.request.target,
                                   ", so it can only be compiled; plan for a device to run it"));
    }
    call.run(choice, stream, checked_workspace(choice, call, workspace));
}

Plan make_plan(std::unique_ptr<const Call> call, const Placement& placement) {
    auto choice = choose(make_request(*call, placement), *call);
    return Plan(std::make_shared<const PlanState>(
        PlanState{std::move(choice), std::move(call), placement.stream, placement.workspace}));
}

void plan_and_run(const Call& call, const Placement& placement) {
    const auto choice = choose(make_request(call, placement), call);
    run(*choice, call, placement.stream, placement.workspace);
}

void run_again(const Plan& plan, const Call& call, const Placement& placement, std::string_view options) {
    const Choice& choice = *plan.state().choice;
    const Request request = make_request(call, placement);
    const auto refuse = [&](const auto&... parts) {
        throw InvalidArgument(text(request.operation, ": the plan ", parts...));
    };
    if (request.operation != choice.request.operation) {
        refuse("was made for ", choice.request.operation);
    }
    if (const Device memory = plan.state().call->memory(); call.memory() != memory) {
        refuse("was made for tensors on ", name(memory), " and these are on ", name(call.memory()));
    }
    if (placement.device.value_or(choice.request.device) != choice.request.device) {
        refuse("was made for ", name(choice.request.device), " and this call is for ", name(request.device));
    }
    if (request.form != choice.request.form) {
        refuse("was made for other shapes, strides, types, alignments or ", options, "; plan this call anew");
    }
    if (!answers_to(choice, placement.kernel, call) || placement.target != choice.request.target) {
        refuse("is ", choice.name, " for ", plan.target(),
               ", and the options ask for another kernel or target");
    }
    run(choice, call, placement.stream, placement.workspace);
}

} // namespace tilework::detail
