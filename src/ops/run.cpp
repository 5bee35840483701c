// Runs a chosen kernel on a call, after the checks that only a run can make.
#include <tuple>

#include "core/footprint.hpp"
#include "core/text.hpp"
#include "ops/gemm_groups.hpp"
#include "ops/planner.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace {

/// The memory for the kernel, or null if it needs none or must find its own.
void* checked_workspace(const Choice& choice, const CheckedCall& call, Workspace workspace) {
    const std::size_t needed = choice.kernel->workspace_bytes;
    if (needed == 0 || workspace.data == nullptr) {
        return nullptr;
    }
    if (workspace.bytes < needed ||
        reinterpret_cast<std::intptr_t>(workspace.data) % alignment_that_counts != 0) {
        throw InvalidArgument(text("gemm: the workspace has ", workspace.bytes, " bytes at ", workspace.data,
                                   "; ", choice.name, " needs ", needed, " bytes aligned to ",
                                   alignment_that_counts));
    }
    const Footprint scratch(Matrix{workspace.data, DType::u8, 1, static_cast<std::int64_t>(needed), 0, 1});
    for_each_matrix(call.problem, [&](const Matrix& matrix, std::size_t index) {
        Footprint footprint(matrix);
        for (const BatchAxis& axis : call.axes) {
            footprint.repeat(axis.extent, axis.strides[index]);
        }
        if (footprint.overlaps(scratch)) {
            throw InvalidArgument(
                "gemm: the workspace overlaps a tensor of the call; it needs memory of its own");
        }
    });
    return workspace.data;
}

/// A product over no K writes zeros on any device, in the order of the stream.
Plan plan_zeros(const Tensor& tensor, const Choice& choice) {
    Dimensions shape = tensor.shape();
    shape.push_back(0);
    return plan_gemm(Tensor(nullptr, tensor.dtype(), shape, tensor.device()),
                     Tensor(nullptr, tensor.dtype(), {0}, tensor.device()), tensor,
                     {.device = choice.request.device});
}

} // namespace

void prepare(const Choice& choice, const CheckedCall& call) {
    if (!choice.request.target.empty()) {
        std::ignore = choice.kernel->compile();
        return;
    }
    choice.kernel->prepare();
    for (const Tensor& tensor : call.zeroed) {
        plan_zeros(tensor, choice).prepare();
    }
}

void run(const Choice& choice, const CheckedCall& call, Stream stream, Workspace workspace) {
    if (!choice.request.target.empty()) {
        throw InvalidArgument(text("gemm: the plan is for the target ", choice.request.target,
                                   ", so it can only be compiled; plan for a device to run it"));
    }
    const GemmProblem& problem = call.problem;
    if (problem.groups && uses_host_memory(problem.memory)) {
        check_offsets(problem, *problem.groups);
    }
    void* const scratch = checked_workspace(choice, call, workspace);
    if (problem.m() == 0 || problem.n() == 0) {
        for (const Tensor& tensor : call.zeroed) {
            plan_zeros(tensor, choice).run(stream);
        }
    } else if (call.axes.empty()) {
        choice.kernel->run(problem, stream, scratch);
    } else {
        call.for_each_repeat([&](const GemmProblem& part) { choice.kernel->run(part, stream, scratch); });
    }
}

} // namespace tilework::detail
