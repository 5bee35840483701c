// The entry points of attention and its gradients: tensors → problem → plan → launch.
#include "tilework/attention.hpp"

#include "ops/attention/call.hpp"
#include "ops/attention/shapes.hpp"
#include "ops/planner.hpp"

namespace tilework {
namespace {

using detail::AttentionCall;

} // namespace

Dimensions attention_shape(const Tensor& q, const Tensor& k, const Tensor& v,
                           const AttentionOptions& options) {
    return detail::AttentionShapes("attention", q, k, v, options).output();
}

void attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& o,
               const AttentionOptions& options) {
    plan_and_run(AttentionCall(q, k, v, o, nullptr, options), options);
}

Plan plan_attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& o,
                    const AttentionOptions& options) {
    return detail::make_plan(std::make_unique<AttentionCall>(q, k, v, o, nullptr, options), options);
}

void attention(const Plan& plan, const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& o,
               const AttentionOptions& options) {
    run_again(plan, AttentionCall(q, k, v, o, nullptr, options), options, AttentionCall::planned_options);
}

void attention_backward(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& o,
                        const AttentionGradients& gradients, const AttentionOptions& options) {
    plan_and_run(AttentionCall(q, k, v, o, &gradients, options), options);
}

Plan plan_attention_backward(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& o,
                             const AttentionGradients& gradients, const AttentionOptions& options) {
    return detail::make_plan(std::make_unique<AttentionCall>(q, k, v, o, &gradients, options), options);
}

void attention_backward(const Plan& plan, const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& o,
                        const AttentionGradients& gradients, const AttentionOptions& options) {
    run_again(plan, AttentionCall(q, k, v, o, &gradients, options), options, AttentionCall::planned_options);
}

} // namespace tilework
