// A GEMM made up from its sizes, for `bench` and `compile`.
#include "commands/synthetic_gemm.hpp"

#include "arrays/random.hpp"
#include "commands/choices.hpp"
#include "commands/scale_recipe.hpp"
#include "terminal/format.hpp"
#include "verify/gemm_reference.hpp"

namespace tilework::cli {
namespace {

/// D = activation(A × B + bias) + residual
class SyntheticGemm : public SyntheticProduct {
public:
    SyntheticGemm(const GemmSizes& sizes, const GemmChoices& choices, DeviceKind device);

    [[nodiscard]] std::vector<Slot> outputs() const override { return {d_}; }
    [[nodiscard]] double operations() const override;
    [[nodiscard]] std::string title() const override;
    [[nodiscard]] Fields fields() const override;
    void draw_inputs(Block block) const override;

private:
    [[nodiscard]] DType dtype() const { return a_.dtype; }
    [[nodiscard]] DType b_dtype() const { return b_.dtype; }
    [[nodiscard]] DType out_dtype() const { return d_.dtype; }
    [[nodiscard]] Dimensions batch_of(std::int64_t rows, std::int64_t columns) const;
    /// "gelu(acc + bias) + residual", or "silu(acc0) * acc1" if gated.
    [[nodiscard]] std::string formula() const;
    /// The call with its scales, and no other operand.
    [[nodiscard]] GemmCall factors_at(Block block) const;
    [[nodiscard]] GemmCall at(Block block) const override;
    [[nodiscard]] Deviations deviations() const;

    GemmSizes sizes_;
    GemmChoices choices_;
    std::string formula_ = formula();
    Slot a_;
    Slot b_;
    std::optional<Slot> scale_a_;
    std::optional<Slot> scale_b_;
    std::optional<Slot> bias_;
    std::optional<Slot> residual_;
    Slot d_;
};

SyntheticGemm::SyntheticGemm(const GemmSizes& sizes, const GemmChoices& choices, DeviceKind device)
    : sizes_(sizes), choices_(choices) {
    const DType natural = device == DeviceKind::cpu ? DType::f32 : DType::bf16;
    const DType a_type = parse_optional_dtype(choices.dtype).value_or(natural);
    const DType b_type = parse_optional_dtype(choices.b_dtype).value_or(a_type);
    a_ = append(a_type, choices.transpose_a ? batch_of(sizes.k, sizes.m) : batch_of(sizes.m, sizes.k));
    b_ = append(b_type, choices.transpose_b ? batch_of(sizes.n, sizes.k) : batch_of(sizes.k, sizes.n));
    if (!sizes.scale_a.empty()) {
        const ScaleRecipe recipe = parse_recipe(sizes.scale_a, "--scale-a", "row", sizes.m, sizes.k);
        scale_a_ = append(recipe.dtype, batch_of(recipe.across, recipe.along_k));
    }
    if (!sizes.scale_b.empty()) {
        const ScaleRecipe recipe = parse_recipe(sizes.scale_b, "--scale-b", "column", sizes.n, sizes.k);
        scale_b_ = append(recipe.dtype, batch_of(recipe.along_k, recipe.across));
    }
    const GemmCall factors = factors_at({});
    const DType usual = gemm_dtype(factors.a, factors.b, factors.options);
    const Dimensions shape = gemm_shape(factors.a, factors.b, choices.gated);
    if (sizes.bias) {
        bias_ = append(usual, {sizes.n});
    }
    if (sizes.residual) {
        residual_ = append(usual, shape);
    }
    d_ = append(parse_optional_dtype(choices.out_dtype).value_or(usual), shape);
}

Dimensions SyntheticGemm::batch_of(std::int64_t rows, std::int64_t columns) const {
    return sizes_.batch > 1 ? Dimensions{sizes_.batch, rows, columns} : Dimensions{rows, columns};
}

double SyntheticGemm::operations() const {
    return 2 * static_cast<double>(sizes_.batch * sizes_.m) * static_cast<double>(sizes_.n) *
           static_cast<double>(sizes_.k);
}

std::string SyntheticGemm::formula() const {
    const auto sum = [&](const char* half) {
        return text("acc", half, sizes_.bias ? text(" + bias", half) : "");
    };
    const auto factor = [&](const char* half) { return sizes_.bias ? text('(', sum(half), ')') : sum(half); };
    const char* first = choices_.gated ? "0" : "";
    const std::string activated = !choices_.activation.empty()
                                      ? text(choices_.activation, '(', sum(first), ')')
                                  : choices_.gated ? factor(first)
                                                   : sum(first);
    return text(activated, choices_.gated ? text(" * ", factor("1")) : "",
                sizes_.residual ? " + residual" : "");
}

std::string SyntheticGemm::title() const {
    const auto scaled = [](const char* factor, const std::string& recipe) {
        return recipe.empty() ? "" : text(", ", factor, " scaled by ", recipe);
    };
    return text("gemm ", sizes_.batch > 1 ? text(sizes_.batch, " of ") : "",
                to_string({sizes_.m, sizes_.n, sizes_.k}), " in ", name(dtype()),
                b_dtype() != dtype() ? text(" by ", name(b_dtype())) : "",
                out_dtype() != dtype() ? text(" to ", name(out_dtype())) : "",
                choices_.precision != "f32" ? text(" as ", choices_.precision) : "",
                choices_.fast_accumulation ? " with fast accumulation" : "", scaled("A", sizes_.scale_a),
                scaled("B", sizes_.scale_b), choices_.transpose_a ? ", A stored as K×M" : "",
                choices_.transpose_b ? ", B stored as N×K" : "",
                formula_ != "acc" ? text(", D = ", formula_) : "");
}

Synthetic::Fields SyntheticGemm::fields() const {
    const auto recipe = [](std::string_view word) { return word.empty() ? Value() : Value(word); };
    return {
        {"operator", "gemm"},
        {"m", sizes_.m},
        {"n", sizes_.n},
        {"k", sizes_.k},
        {"batch", sizes_.batch},
        {"dtype", name(dtype())},
        {"b_dtype", name(b_dtype())},
        {"out_dtype", name(out_dtype())},
        {"transpose_a", choices_.transpose_a},
        {"transpose_b", choices_.transpose_b},
        {"scale_a", recipe(sizes_.scale_a)},
        {"scale_b", recipe(sizes_.scale_b)},
        {"precision", choices_.precision},
        {"fast_accumulation", choices_.fast_accumulation},
        {"gated", choices_.gated},
        {"epilogue", formula_},
    };
}

GemmCall SyntheticGemm::factors_at(Block block) const {
    const Tensor a = a_.at(block);
    const Tensor b = b_.at(block);
    GemmCall call{.a = choices_.transpose_a ? a.transposed() : a,
                  .b = choices_.transpose_b ? b.transposed() : b,
                  .d = d_.at(block),
                  .options = options_of(choices_)};
    if (scale_a_) {
        call.options.scale_a = scale_a_->at(block);
    }
    if (scale_b_) {
        call.options.scale_b = scale_b_->at(block);
    }
    return call;
}

GemmCall SyntheticGemm::at(Block block) const {
    GemmCall call = factors_at(block);
    GemmOptions& options = call.options;
    if (bias_) {
        options.bias = bias_->at(block);
    }
    if (residual_) {
        options.epilogue = full_epilogue(options) + residual_->at(block);
        options.bias.reset();
        options.activation = Activation::none;
    }
    // An output that saturated everywhere would hide any error.
    if (size_in_bits(out_dtype()) == 8) {
        const double product = deviations().product;
        options.scale_d = natural_deviation(out_dtype()) / (choices_.gated ? product * product : product);
    }
    return call;
}

SyntheticGemm::Deviations SyntheticGemm::deviations() const {
    // `scale_d` brings the sums into a narrow output's range.
    return deviations_for(dtype(), b_dtype(), sizes_.k, (scale_a_ ? 1 : 0) + (scale_b_ ? 1 : 0), DType::f32);
}

void SyntheticGemm::draw_inputs(Block block) const {
    std::uint64_t seed = 0;
    const auto draw = [&](const std::optional<Slot>& slot, auto fill_random, double size) {
        if (slot) {
            fill_random(slot->at(block), size, ++seed);
        }
    };
    const Deviations sizes = deviations();
    draw(a_, fill_normal, sizes.a);
    draw(b_, fill_normal, sizes.b);
    draw(scale_a_, fill_scales, sizes.scale);
    draw(scale_b_, fill_scales, sizes.scale);
    // Beside a larger product, a wrong bias would not show.
    draw(bias_, fill_normal, sizes.product);
    draw(residual_, fill_normal, sizes.product);
}

} // namespace

Synthetic::Judge SyntheticProduct::judge_for(Block inputs, DeviceKind device) const {
    const GemmCall call = at(inputs);
    return
        [reference = gemm_reference(call.a, call.b, call.d.dtype(), call.options, device == DeviceKind::cpu)](
            const std::vector<Tensor>& outputs) { return judge(outputs[0], reference); };
}

Plan SyntheticProduct::plan(Block block, const Placement& placement) const {
    GemmCall call = at(block);
    placement.apply_to(call.options);
    return plan_gemm(call.a, call.b, call.d, call.options);
}

std::vector<Contender> SyntheticProduct::contenders(const std::vector<Plan>& plans,
                                                    const std::vector<Block>& blocks,
                                                    Workspace workspace) const {
    return contenders_for(plans, blocks, workspace, [&](Block block) { return at(block); });
}

std::unique_ptr<Synthetic> GemmRecipe::make(DeviceKind device) const {
    return std::make_unique<SyntheticGemm>(sizes, choices, device);
}

} // namespace tilework::cli
