// The entry points of softmax and the norms: tensors → problem → plan → launch.
#include "tilework/rows.hpp"

#include "ops/planner.hpp"
#include "ops/rows/call.hpp"

namespace tilework {
namespace {

using detail::RowCall;
using detail::RowFunction;

} // namespace

void softmax(const Tensor& x, const Tensor& y, const RowOptions& options) {
    plan_and_run(RowCall(RowFunction::softmax, x, y, options), options);
}

Plan plan_softmax(const Tensor& x, const Tensor& y, const RowOptions& options) {
    return detail::make_plan(std::make_unique<RowCall>(RowFunction::softmax, x, y, options), options);
}

void softmax(const Plan& plan, const Tensor& x, const Tensor& y, const RowOptions& options) {
    run_again(plan, RowCall(RowFunction::softmax, x, y, options), options, RowCall::planned_options);
}

void layer_norm(const Tensor& x, const Tensor& y, const RowOptions& options) {
    plan_and_run(RowCall(RowFunction::layer_norm, x, y, options), options);
}

Plan plan_layer_norm(const Tensor& x, const Tensor& y, const RowOptions& options) {
    return detail::make_plan(std::make_unique<RowCall>(RowFunction::layer_norm, x, y, options), options);
}

void layer_norm(const Plan& plan, const Tensor& x, const Tensor& y, const RowOptions& options) {
    run_again(plan, RowCall(RowFunction::layer_norm, x, y, options), options, RowCall::planned_options);
}

void rms_norm(const Tensor& x, const Tensor& y, const RowOptions& options) {
    plan_and_run(RowCall(RowFunction::rms_norm, x, y, options), options);
}

Plan plan_rms_norm(const Tensor& x, const Tensor& y, const RowOptions& options) {
    return detail::make_plan(std::make_unique<RowCall>(RowFunction::rms_norm, x, y, options), options);
}

void rms_norm(const Plan& plan, const Tensor& x, const Tensor& y, const RowOptions& options) {
    run_again(plan, RowCall(RowFunction::rms_norm, x, y, options), options, RowCall::planned_options);
}

} // namespace tilework
