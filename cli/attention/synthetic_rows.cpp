// Softmax or a norm made up from its sizes, for `bench` and `compile`.
#include <cmath>

#include "arrays/random.hpp"
#include "commands/choices.hpp"
#include "commands/synthetic.hpp"
#include "terminal/format.hpp"
#include "tilework/rows.hpp"
#include "verify/sample.hpp"

namespace tilework::cli {
namespace {

struct RowCall {
    std::string_view function;
    Tensor x;
    Tensor y;
    RowOptions options;

    [[nodiscard]] Plan plan() const {
        return (function == "softmax"    ? plan_softmax
                : function == "rms_norm" ? plan_rms_norm
                                         : plan_layer_norm)(x, y, options);
    }

    void run(const Plan& plan) const {
        function == "softmax"    ? softmax(plan, x, y, options)
        : function == "rms_norm" ? rms_norm(plan, x, y, options)
                                 : layer_norm(plan, x, y, options);
    }
};

/// For dense inputs of about unit size.
void expect_row(const RowCall& call, std::int64_t row, std::vector<Expectation>& elements) {
    const std::int64_t columns = call.x.shape()[1];
    const auto count = static_cast<double>(columns);
    const auto x = [&](std::int64_t column) { return load(call.x, row * columns + column); };
    const bool is_softmax = call.function == "softmax";
    double mean = 0;
    double total = 0;
    for (std::int64_t column = 0; column < columns && call.function == "layer_norm"; ++column) {
        mean += x(column) / count;
    }
    for (std::int64_t column = 0; column < columns; ++column) {
        total += is_softmax ? std::exp(x(column)) : std::pow(x(column) - mean, 2);
    }
    const double factor = 1 / (is_softmax ? total : std::sqrt(total / count + call.options.eps));
    const double relative = (32 + std::sqrt(count)) *
                            rounding_of(call.x.dtype() == DType::f64 ? DType::f64 : DType::f32).roundoff;
    for (std::int64_t column = 0; column < columns; ++column) {
        const double weight = call.options.weight ? load(*call.options.weight, column) : 1;
        const double bias = call.options.bias ? load(*call.options.bias, column) : 0;
        const double exact = (is_softmax ? std::exp(x(column)) : x(column) - mean) * factor * weight + bias;
        const double error =
            relative *
            (is_softmax ? exact : (std::abs(x(column)) + 1) * factor * std::abs(weight) + std::abs(bias));
        elements.push_back({row * columns + column,
                            Estimate{exact, exact - error, exact + error, false}.stored_as(call.y.dtype())});
    }
}

class SyntheticRows final : public Synthetic {
public:
    SyntheticRows(const RowRecipe& recipe, DeviceKind device) : function_(recipe.function) {
        const DType dtype = parse_optional_dtype(recipe.choices.dtype)
                                .value_or(device == DeviceKind::cpu ? DType::f32 : DType::bf16);
        x_ = append(dtype, {recipe.rows, recipe.columns});
        weight_ = append(dtype, {recipe.columns});
        bias_ = append(dtype, {recipe.columns});
        y_ = append(parse_optional_dtype(recipe.out_dtype).value_or(dtype), x_.shape);
    }

    [[nodiscard]] std::vector<Slot> outputs() const override { return {y_}; }
    [[nodiscard]] double operations() const override { return 2 * static_cast<double>(x_.span); }
    [[nodiscard]] std::string title() const override {
        return text(function_, " of ", to_string(x_.shape), " in ", name(x_.dtype));
    }

    [[nodiscard]] Fields fields() const override {
        return {{"operator", function_},
                {"m", x_.shape[0]},
                {"n", x_.shape[1]},
                {"dtype", name(x_.dtype)},
                {"out_dtype", name(y_.dtype)}};
    }

    void draw_inputs(Block block) const override {
        std::uint64_t seed = 0;
        for (const Slot& slot : {x_, weight_, bias_}) {
            fill_normal(slot.at(block), 1, ++seed);
        }
    }

    [[nodiscard]] Judge judge_for(Block inputs, DeviceKind /*device*/) const override {
        constexpr std::int64_t affordable = 1 << 20;
        const Indices rows = sample_indices(
            x_.shape[0], std::min(x_.shape[0], std::max<std::int64_t>(affordable / x_.shape[1], 1)));
        Reference reference{{}, text(rows.size(), " of ", x_.shape[0], " rows")};
        for (const std::int64_t row : rows) {
            expect_row(call_at(inputs), row, reference.elements);
        }
        return [reference](const std::vector<Tensor>& outputs) { return judge(outputs[0], reference); };
    }

    [[nodiscard]] Plan plan(Block block, const Placement& placement) const override {
        RowCall call = call_at(block);
        placement.apply_to(call.options);
        return call.plan();
    }

    [[nodiscard]] std::vector<Contender> contenders(const std::vector<Plan>& plans,
                                                    const std::vector<Block>& blocks,
                                                    Workspace workspace) const override {
        return contenders_for(plans, blocks, workspace, [&](Block block) { return call_at(block); });
    }

private:
    [[nodiscard]] RowCall call_at(Block block) const {
        return {function_,
                x_.at(block),
                y_.at(block),
                {.weight = function_ != "softmax" ? std::optional(weight_.at(block)) : std::nullopt,
                 .bias = function_ == "layer_norm" ? std::optional(bias_.at(block)) : std::nullopt}};
    }

    std::string_view function_;
    Slot x_;
    Slot weight_;
    Slot bias_;
    Slot y_;
};

} // namespace

std::unique_ptr<Synthetic> RowRecipe::make(DeviceKind device) const {
    return std::make_unique<SyntheticRows>(*this, device);
}

} // namespace tilework::cli
