// A GEMM made up from its sizes, for `bench` and `compile`.
#include "commands/synthetic_gemm.hpp"

#include <cmath>

#include "arrays/array.hpp"
#include "arrays/random.hpp"
#include "commands/gemm_choices.hpp"
#include "commands/scale_recipe.hpp"
#include "terminal/format.hpp"
#include "verify/gemm_reference.hpp"

namespace tilework::cli {
namespace {

/// The deviation at which normal numbers use the type's range and seldom saturate.
double natural_deviation(DType dtype) {
    if (size_in_bits(dtype) < 8) {
        return 2;
    }
    return is_integer(dtype) ? 32 : 1;
}

} // namespace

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
    const GemmCall factors = factors_at(alignment, Device{});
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

SyntheticGemm::Slot SyntheticGemm::append(DType dtype, const Dimensions& shape) {
    const Slot slot{dtype, shape, bytes_};
    bytes_ += (dense_bytes(dtype, shape) + alignment - 1) / alignment * alignment;
    return slot;
}

Tensor SyntheticGemm::Slot::at(std::uintptr_t block, Device device) const {
    return {reinterpret_cast<const void*>(block + offset), dtype, shape, device};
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
                formula() != "acc" ? text(", D = ", formula()) : "");
}

GemmCall SyntheticGemm::factors_at(std::uintptr_t block, Device device) const {
    const Tensor a = a_.at(block, device);
    const Tensor b = b_.at(block, device);
    GemmCall call{.a = choices_.transpose_a ? a.transposed() : a,
                  .b = choices_.transpose_b ? b.transposed() : b,
                  .d = d_.at(block, device),
                  .options = options_of(choices_)};
    if (scale_a_) {
        call.options.scale_a = scale_a_->at(block, device);
    }
    if (scale_b_) {
        call.options.scale_b = scale_b_->at(block, device);
    }
    return call;
}

GemmCall SyntheticGemm::at(std::uintptr_t block, Device device) const {
    GemmCall call = factors_at(block, device);
    GemmOptions& options = call.options;
    if (bias_) {
        options.bias = bias_->at(block, device);
    }
    if (residual_) {
        options.epilogue = full_epilogue(options) + residual_->at(block, device);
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
    const double root_k = std::sqrt(static_cast<double>(sizes_.k));
    const double of_a = natural_deviation(dtype());
    const double of_b = natural_deviation(b_dtype());
    const double unscaled = of_a * of_b * root_k;
    // The product is brought to 1, as a layer's is, by a scale or else by a B that has the range for it.
    if (scale_a_ || scale_b_) {
        return {of_a, of_b, scale_a_ && scale_b_ ? 1 / std::sqrt(unscaled) : 1 / unscaled, 1};
    }
    return of_b == 1 ? Deviations{of_a, 1 / unscaled, 1, 1} : Deviations{of_a, of_b, 1, unscaled};
}

Buffer SyntheticGemm::random_inputs() const {
    Buffer block(Device{}, input_bytes());
    std::uint64_t seed = 0;
    const auto draw = [&](const std::optional<Slot>& slot, auto fill_random, double size) {
        if (slot) {
            fill_random(slot->at(address_of(block), Device{}), size, ++seed);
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
    return block;
}

} // namespace tilework::cli
