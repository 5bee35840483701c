// The entry points of GEMM: tensors → problem → plan → launch.
#include "tilework/gemm.hpp"

#include "core/text.hpp"
#include "ops/planner.hpp"
#include "tilework/error.hpp"
#include "tilework/grouped_gemm.hpp"

namespace tilework {
namespace {

using detail::check_call;
using detail::CheckedCall;
using detail::text;

Plan make_plan(CheckedCall call, const GemmOptions& options) {
    auto choice = detail::choose(detail::make_request(call, options), call);
    return Plan(std::make_shared<const detail::PlanState>(
        detail::PlanState{std::move(choice), std::move(call), options.stream, options.workspace}));
}

void plan_and_run(const CheckedCall& call, const GemmOptions& options) {
    const auto choice = detail::choose(detail::make_request(call, options), call);
    detail::run(*choice, call, options.stream, options.workspace);
}

void run_again(const Plan& plan, const CheckedCall& call, const GemmOptions& options) {
    const detail::Choice& choice = *plan.state().choice;
    const detail::Request request = detail::make_request(call, options);
    if (const Device memory = plan.state().call.problem.memory; call.problem.memory != memory) {
        throw InvalidArgument(text("gemm: the plan was made for tensors on ", name(memory),
                                   " and these are on ", name(call.problem.memory)));
    }
    if (options.device.value_or(choice.request.device) != choice.request.device) {
        throw InvalidArgument(text("gemm: the plan was made for ", name(choice.request.device),
                                   " and this call is for ", name(request.device)));
    }
    if (request.form != choice.request.form) {
        throw InvalidArgument(
            "gemm: the plan was made for other shapes, strides, types, alignments or options, or for "
            "another form of epilogue (beta = 0 and each factor of 1 drop a step); "
            "plan this call anew");
    }
    if (!detail::answers_to(choice, options.kernel, call) || options.target != choice.request.target) {
        throw InvalidArgument(text("gemm: the plan is ", choice.name, " for ", plan.target(),
                                   ", and the options ask for another kernel or target"));
    }
    detail::run(choice, call, options.stream, options.workspace);
}

} // namespace

Plan plan_gemm(const Tensor& a, const Tensor& b, const Tensor& d, const GemmOptions& options) {
    return make_plan(check_call(a, b, nullptr, d, options), options);
}

void gemm(const Tensor& a, const Tensor& b, const Tensor& d, const GemmOptions& options) {
    plan_and_run(check_call(a, b, nullptr, d, options), options);
}

void gemm(const Plan& plan, const Tensor& a, const Tensor& b, const Tensor& d, const GemmOptions& options) {
    run_again(plan, check_call(a, b, nullptr, d, options), options);
}

Plan plan_grouped_gemm(const Tensor& a, const Tensor& b, const Tensor& offsets, const Tensor& d,
                       const GemmOptions& options) {
    return make_plan(check_call(a, b, &offsets, d, options), options);
}

void grouped_gemm(const Tensor& a, const Tensor& b, const Tensor& offsets, const Tensor& d,
                  const GemmOptions& options) {
    plan_and_run(check_call(a, b, &offsets, d, options), options);
}

void grouped_gemm(const Plan& plan, const Tensor& a, const Tensor& b, const Tensor& offsets, const Tensor& d,
                  const GemmOptions& options) {
    run_again(plan, check_call(a, b, &offsets, d, options), options);
}

} // namespace tilework
