// Attention or its gradients made up from their sizes, for `bench` and `compile`.
#include <algorithm>

#include "arrays/random.hpp"
#include "attention/call.hpp"
#include "commands/choices.hpp"
#include "commands/synthetic.hpp"
#include "terminal/format.hpp"
#include "verify/attention_reference.hpp"

namespace tilework::cli {
namespace {

class SyntheticAttention final : public Synthetic {
public:
    SyntheticAttention(const AttentionRecipe& recipe, DeviceKind device)
        : recipe_(recipe), options_(options_of(recipe.choices)) {
        const DType dtype = parse_optional_dtype(recipe.choices.dtype)
                                .value_or(device == DeviceKind::cpu ? DType::f32 : DType::bf16);
        const Dimensions of_keys{recipe.batch, recipe.key_heads > 0 ? recipe.key_heads : recipe.heads,
                                 recipe.keys > 0 ? recipe.keys : recipe.queries, recipe.head_size};
        q_ = append(dtype, {recipe.batch, recipe.heads, recipe.queries, recipe.head_size});
        k_ = append(dtype, of_keys);
        v_ = append(dtype, of_keys);
        o_ = append(dtype, q_.shape);
        if (recipe.backward) {
            lse_ = append(dtype == DType::f64 ? dtype : DType::f32,
                          {recipe.batch, recipe.heads, recipe.queries});
            of_output_ = append(dtype, q_.shape);
            gradients_ = {append(dtype, q_.shape), append(dtype, of_keys), append(dtype, of_keys)};
        }
    }

    [[nodiscard]] std::vector<Slot> outputs() const override {
        return recipe_.backward ? gradients_ : std::vector{o_};
    }

    /// Two products for each key that a query sees, or five for the gradients.
    [[nodiscard]] double operations() const override {
        double scores = 0;
        for (std::int64_t query = 0; query < recipe_.queries; ++query) {
            const auto [begin, end] = keys_seen(options_, query, recipe_.queries, k_.shape[2]);
            scores += static_cast<double>(end - begin);
        }
        return (recipe_.backward ? 10 : 4) * scores *
               static_cast<double>(recipe_.batch * recipe_.heads * recipe_.head_size);
    }

    [[nodiscard]] std::string title() const override {
        return text(recipe_.backward ? "gradients of " : "", options_.causal ? "causal " : "",
                    "attention of ", to_string(q_.shape), " to ", to_string(k_.shape), " in ",
                    name(q_.dtype));
    }

    [[nodiscard]] Fields fields() const override {
        const auto or_null = [](const auto& value) { return value ? Value(*value) : Value(); };
        return {{"operator", std::string_view(recipe_.backward ? "attention_backward" : "attention")},
                {"q", q_.shape},
                {"k", k_.shape},
                {"dtype", name(q_.dtype)},
                {"causal", options_.causal},
                {"bottom_right", recipe_.choices.bottom_right},
                {"window_left", or_null(options_.window_left)},
                {"window_right", or_null(options_.window_right)},
                {"scale", or_null(options_.scale)}};
    }

    void draw_inputs(Block block) const override {
        std::uint64_t seed = 0;
        for (const Slot& slot : {q_, k_, v_}) {
            fill_normal(slot.at(block), 1, ++seed);
        }
        if (recipe_.backward) {
            fill_normal(of_output_.at(block), 1, ++seed);
            AttentionCall forward = call_at(block);
            forward.options.kernel.clear();
            attention(forward.q, forward.k, forward.v, forward.o, forward.options);
        }
    }

    [[nodiscard]] Judge judge_for(Block inputs, DeviceKind /*device*/) const override {
        return [references = attention_references(call_at(inputs))](const std::vector<Tensor>& outputs) {
            std::vector<Verdict> verdicts(outputs.size());
            std::ranges::transform(outputs, references, verdicts.begin(), judge);
            return std::ranges::max(verdicts, {}, &Verdict::worst_share);
        };
    }

    [[nodiscard]] Plan plan(Block block, const Placement& placement) const override {
        AttentionCall call = call_at(block);
        placement.apply_to(call.options);
        return call.plan();
    }

    [[nodiscard]] std::vector<Contender> contenders(const std::vector<Plan>& plans,
                                                    const std::vector<Block>& blocks,
                                                    Workspace workspace) const override {
        return contenders_for(plans, blocks, workspace, [&](Block block) { return call_at(block); });
    }

private:
    [[nodiscard]] AttentionCall call_at(Block block) const {
        AttentionCall call{q_.at(block), k_.at(block), v_.at(block), o_.at(block), options_};
        if (recipe_.backward) {
            call.options.lse = lse_.at(block);
            call.gradients = {gradients_[0].at(block), gradients_[1].at(block), gradients_[2].at(block),
                              of_output_.at(block)};
        }
        return call;
    }

    AttentionRecipe recipe_;
    AttentionOptions options_;
    Slot q_;
    Slot k_;
    Slot v_;
    Slot o_;
    Slot lse_;
    Slot of_output_;
    std::vector<Slot> gradients_;
};

} // namespace

std::unique_ptr<Synthetic> AttentionRecipe::make(DeviceKind device) const {
    return std::make_unique<SyntheticAttention>(*this, device);
}

} // namespace tilework::cli
