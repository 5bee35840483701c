// What users see of a plan.
#include "tilework/plan.hpp"

#include <algorithm>
#include <tuple>

#include "core/text.hpp"
#include "ops/planner.hpp"

namespace tilework {

const std::string& Plan::kernel() const {
    return state_->choice->name;
}

const std::string& Plan::instruction() const {
    return state_->choice->kernel->instruction;
}

const std::string& Plan::target() const {
    return state_->choice->kernel->target;
}

std::size_t Plan::workspace() const {
    return state_->choice->kernel->workspace_bytes;
}

const std::vector<std::string>& Plan::notes() const {
    return state_->choice->notes;
}

std::vector<RejectedKernel> Plan::rejected() const {
    return detail::rejected_kernels(*state_->choice, *state_->call);
}

void Plan::prepare() const {
    if (state_->choice->request.target.empty()) {
        state_->call->prepare(*state_->choice);
    } else {
        std::ignore = compile();
    }
}

std::vector<CompiledKernel> Plan::compile() const {
    return state_->choice->kernel->compile();
}

void Plan::run() const {
    run(state_->stream, state_->workspace);
}

void Plan::run(Stream stream, Workspace workspace) const {
    detail::run(*state_->choice, *state_->call, stream, workspace);
}

std::string to_string(const Plan& plan) {
    using detail::text;
    std::string lines =
        text("kernel       ", plan.kernel(), "\ntarget       ", plan.target(), "\ninstruction  ",
             plan.instruction(), "\nworkspace    ", plan.workspace(), " bytes");
    for (const std::string& note : plan.notes()) {
        lines += "\nnote         " + note;
    }
    constexpr std::size_t shown = 3;
    const std::vector<RejectedKernel> rejected = plan.rejected();
    for (std::size_t i = 0; i < std::min(shown, rejected.size()); ++i) {
        lines += text("\nrejected     ", rejected[i].kernel, ": ", rejected[i].reason);
    }
    if (rejected.size() > shown) {
        lines += text("\n             and ", rejected.size() - shown, " more");
    }
    return lines;
}

} // namespace tilework
