// The entry points of convolution: tensors → problem → plan → launch.
#include "tilework/conv.hpp"

#include "ops/conv/call.hpp"
#include "ops/planner.hpp"

namespace tilework {
namespace {

using detail::ConvCall;
using enum detail::Direction;

} // namespace

void conv(const Tensor& x, const Tensor& w, const Tensor& y, const ConvOptions& options) {
    plan_and_run(ConvCall(forward, x, w, y, options), options);
}

void conv_backward_data(const Tensor& dy, const Tensor& w, const Tensor& dx, const ConvOptions& options) {
    plan_and_run(ConvCall(backward_data, dy, w, dx, options), options);
}

void conv_backward_weight(const Tensor& dy, const Tensor& x, const Tensor& dw, const ConvOptions& options) {
    plan_and_run(ConvCall(backward_weight, dy, x, dw, options), options);
}

Plan plan_conv(const Tensor& x, const Tensor& w, const Tensor& y, const ConvOptions& options) {
    return detail::make_plan(std::make_unique<ConvCall>(forward, x, w, y, options), options);
}

Plan plan_conv_backward_data(const Tensor& dy, const Tensor& w, const Tensor& dx,
                             const ConvOptions& options) {
    return detail::make_plan(std::make_unique<ConvCall>(backward_data, dy, w, dx, options), options);
}

Plan plan_conv_backward_weight(const Tensor& dy, const Tensor& x, const Tensor& dw,
                               const ConvOptions& options) {
    return detail::make_plan(std::make_unique<ConvCall>(backward_weight, dy, x, dw, options), options);
}

void conv(const Plan& plan, const Tensor& x, const Tensor& w, const Tensor& y, const ConvOptions& options) {
    run_again(plan, ConvCall(forward, x, w, y, options), options, ConvCall::planned_options);
}

void conv_backward_data(const Plan& plan, const Tensor& dy, const Tensor& w, const Tensor& dx,
                        const ConvOptions& options) {
    run_again(plan, ConvCall(backward_data, dy, w, dx, options), options, ConvCall::planned_options);
}

void conv_backward_weight(const Plan& plan, const Tensor& dy, const Tensor& x, const Tensor& dw,
                          const ConvOptions& options) {
    run_again(plan, ConvCall(backward_weight, dy, x, dw, options), options, ConvCall::planned_options);
}

} // namespace tilework
