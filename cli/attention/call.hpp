// A call for attention or its gradients, and the options that the command's flags give it.
#pragma once

#include <optional>

#include "commands/commands.hpp"
#include "tilework/attention.hpp"

namespace tilework::cli {

struct AttentionCall {
    Tensor q;
    Tensor k;
    Tensor v;
    Tensor o;
    AttentionOptions options;
    std::optional<AttentionGradients> gradients = std::nullopt;

    [[nodiscard]] Plan plan() const {
        return gradients ? plan_attention_backward(q, k, v, o, *gradients, options)
                         : plan_attention(q, k, v, o, options);
    }

    void run(const Plan& plan) const {
        gradients ? attention_backward(plan, q, k, v, o, *gradients, options)
                  : attention(plan, q, k, v, o, options);
    }
};

AttentionOptions options_of(const AttentionChoices& choices);

} // namespace tilework::cli
