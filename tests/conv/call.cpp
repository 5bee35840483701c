// Makes a recipe's tensors, and compares the output with the reference under a bound derived from the types.
#include "conv/call.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "support/numbers.hpp"
#include "support/plans.hpp"

namespace tilework::test {
namespace {

using enum Direction;

enum class Role : std::uint8_t { first, second, output };

GuardedTensor make(Device device, const Recipe& recipe, Role role) {
    constexpr std::array<std::string_view, 3> letters = {"xwy", "ywx", "yxw"};
    const char letter =
        letters.at(static_cast<std::size_t>(recipe.direction))[static_cast<std::size_t>(role)];
    const Dimensions shape = letter == 'x'   ? recipe.x_shape()
                             : letter == 'w' ? recipe.w_shape()
                                             : recipe.y_shape();
    Layout layout = letter == 'x' ? recipe.x : letter == 'w' ? recipe.w : recipe.y;
    const DType dtype = role == Role::output  ? recipe.output_type()
                        : role == Role::first ? recipe.type
                                              : recipe.second_type.value_or(recipe.type);
    const GuardedTensor::Fill fill = seeded(dtype, recipe.data, static_cast<std::uint64_t>(role) + 1);
    if (role == Role::output) {
        layout.broadcast = {};
        return {device, dtype, shape, layout, recipe.finish == Finish::in_place ? fill : nullptr};
    }
    if (recipe.data != (role == Role::first ? Data::specials_in_first : Data::specials_in_second)) {
        return {device, dtype, shape, layout, fill};
    }
    const std::int64_t last = product_of(shape) - 1;
    return {device, dtype, shape, layout, [&](std::int64_t element) {
                return element == 0              ? not_a_number
                       : element == last         ? infinity
                       : element == last * 5 / 7 ? -infinity
                                                 : fill(element);
            }};
}

std::optional<GuardedTensor> make_operand(const Recipe& recipe, const Tensor& output) {
    const GuardedTensor::Fill fill = seeded(output.dtype(), recipe.data, 4);
    if (recipe.finish == Finish::residual) {
        return GuardedTensor(output.device(), output.dtype(), output.shape(), recipe.operand, fill);
    }
    if (recipe.finish == Finish::bias_relu && recipe.direction != backward_weight) {
        return GuardedTensor(output.device(), output.dtype(), {1, output.shape()[1]}, recipe.operand, fill);
    }
    return std::nullopt;
}

Tensor without_first_axis(const Tensor& tensor) {
    const auto rest = [](const Dimensions& all) { return Dimensions(std::span(all.begin() + 1, all.end())); };
    return {tensor.data(), tensor.dtype(), rest(tensor.shape()), rest(tensor.strides()), tensor.device()};
}

/// The error of an element, relative to the magnitudes of its terms and its operand. In any order, each
/// addition errs by half an epsilon. A whole one also covers the truncation inside matrix instructions, and
/// for f64 the reference's own error.
double relative_error(const Recipe& recipe, std::int64_t terms, double magnitude) {
    const bool is_wide = recipe.type == DType::f64 || recipe.output_type() == DType::i32;
    const double unit = epsilon(is_wide ? DType::f64 : DType::f32);
    // Halves of integers are exact up to here.
    if (recipe.data != Data::reals && magnitude * unit <= 1) {
        return 0;
    }
    constexpr std::int64_t roundings_in_epilogue = 2;
    const double sum =
        static_cast<double>((is_integer(recipe.type) ? 0 : terms) + roundings_in_epilogue) * unit;
    // TF32 rounds both factors to 11 bits.
    return recipe.precision == Precision::tf32 ? sum + (2 + 0x1p-11) * 0x1p-11 : sum;
}

std::string described(const Recipe& recipe) {
    return (std::ostringstream() << "\n" << recipe << "\n").str();
}

} // namespace

Plan plan_of(Direction direction, const Tensor& first, const Tensor& second, const Tensor& output,
             const ConvOptions& options) {
    const auto plan = direction == forward         ? plan_conv
                      : direction == backward_data ? plan_conv_backward_data
                                                   : plan_conv_backward_weight;
    return plan(first, second, output, options);
}

Call::Call(Device device, const Recipe& recipe, std::optional<Device> memory)
    : device_(device), recipe_(recipe), first_(make(memory.value_or(device), recipe, Role::first)),
      second_(make(memory.value_or(device), recipe, Role::second)),
      output_(make(memory.value_or(device), recipe, Role::output)),
      operand_(make_operand(recipe, output_.tensor())) {
    const Sums sums = reference_sums(recipe_, first_.initial_values(), second_.initial_values());
    has_terms_ = std::ranges::any_of(sums.magnitudes, [](double magnitude) { return magnitude != 0; });
    expected_ = expected_ranges(sums);
}

std::vector<Call::Range> Call::expected_ranges(const Sums& sums) const {
    const std::vector<double> operand = operand_                             ? operand_->initial_values()
                                        : recipe_.finish == Finish::in_place ? output_.initial_values()
                                                                             : std::vector{0.0};
    const bool halves = recipe_.finish == Finish::residual || recipe_.finish == Finish::in_place;
    const auto stored = [&](double value) {
        return rounded(recipe_.output_type(), recipe_.finish == Finish::bias_relu && value < 0 ? 0 : value);
    };
    std::vector<Range> ranges;
    for (std::size_t element = 0; element < sums.values.size(); ++element) {
        // Channels are the fastest axis, so this serves a bias too.
        const double added = operand[element % operand.size()];
        const double value = sums.values[element] * (halves ? 0.5 : 1) + added;
        const double magnitude = sums.magnitudes[element] + std::abs(added);
        const double error =
            std::isfinite(value) ? magnitude * relative_error(recipe_, sums.terms, magnitude) : 0;
        ranges.push_back({stored(value - error), stored(value + error)});
    }
    return ranges;
}

Tensor Call::as_given(const GuardedTensor& tensor) const {
    const bool is_w = (&tensor == &second_) != (recipe_.direction == backward_weight) && &tensor != &first_;
    return recipe_.unbatched && !is_w ? without_first_axis(tensor.tensor()) : tensor.tensor();
}

ConvOptions Call::options(const std::string& kernel) const {
    ConvOptions options = recipe_.geometry();
    if (recipe_.finish == Finish::bias_relu) {
        options.bias = operand_ ? std::optional(without_first_axis(operand_->tensor())) : std::nullopt;
        options.activation = Activation::relu;
    } else if (recipe_.finish != Finish::none) {
        options.epilogue = acc * 0.5 + as_given(operand_ ? *operand_ : output_);
    }
    options.precision = recipe_.precision;
    options.device = device_;
    options.kernel = kernel.empty() && device_.kind != DeviceKind::cpu ? recipe_.kernel : kernel;
    return options;
}

Plan Call::plan(const std::string& kernel) const {
    return plan_of(recipe_.direction, as_given(first_), as_given(second_), as_given(output_),
                   options(kernel));
}

testing::AssertionResult Call::holds_expected_values(const GuardedTensor::Image& image) const {
    constexpr int most_listed = 6;
    const std::vector<double> found = output_.values(image);
    testing::AssertionResult failure = testing::AssertionFailure();
    std::int64_t wrong = 0;
    for (std::int64_t element = 0; element < std::ssize(found); ++element) {
        const auto [low, high] = expected_[element];
        const double value = found[element];
        if (std::isnan(low) ? std::isnan(value) : low <= value && value <= high) {
            continue;
        }
        if (++wrong <= most_listed) {
            failure << "\n" << output_.coordinates(element) << " is " << value << ", not " << low;
            if (high > low) {
                failure << " to " << high;
            }
        }
    }
    return wrong == 0 ? testing::AssertionSuccess()
                      : failure << "\n"
                                << wrong << " of " << found.size() << " elements are wrong";
}

testing::AssertionResult Call::is_right() const {
    synchronize(device_);
    const GuardedTensor::Image image = output_.download();
    for (testing::AssertionResult result :
         {holds_expected_values(image), output_.has_intact_guards(image), first_.is_untouched(),
          second_.is_untouched(), operand_ ? operand_->is_untouched() : testing::AssertionSuccess()}) {
        if (!result) {
            return result << described(recipe_);
        }
    }
    return testing::AssertionSuccess();
}

testing::AssertionResult Call::runs_right(const Plan& plan) const {
    const GuardedMatrix scratch = guarded_workspace(device_, plan.workspace());
    output_.reset();
    plan.run(nullptr, {scratch.tensor().data(), plan.workspace()});
    if (testing::AssertionResult result = is_right(); !result) {
        return result << to_string(plan);
    }
    return scratch.has_intact_guards(scratch.download())
           << " in the workspace" << described(recipe_) << to_string(plan);
}

testing::AssertionResult Call::is_right_when_called(const Plan* plan) const {
    const auto call = [&](const auto&... arguments) {
        switch (recipe_.direction) {
        case forward:
            return conv(arguments...);
        case backward_data:
            return conv_backward_data(arguments...);
        case backward_weight:
            return conv_backward_weight(arguments...);
        }
    };
    output_.reset();
    if (plan != nullptr) {
        call(*plan, as_given(first_), as_given(second_), as_given(output_), options(""));
    } else {
        call(as_given(first_), as_given(second_), as_given(output_), options(""));
    }
    return is_right();
}

testing::AssertionResult Call::repeats(const Plan& plan) const {
    const GuardedTensor::Image before = output_.download();
    output_.reset();
    plan.run();
    synchronize(device_);
    return testing::AssertionResult(output_.download() == before)
           << "a second run gave other bits" << described(recipe_) << to_string(plan);
}

testing::AssertionResult Call::suits(const Plan& plan) const {
    // With empty inputs, or windows wholly in the padding, there is nothing to multiply.
    if (!has_terms_) {
        return testing::AssertionSuccess();
    }
    const auto has = [&](std::string_view part) { return plan.kernel().find(part) != std::string::npos; };
    const auto verdict = [&](bool holds, const char* otherwise) {
        return testing::AssertionResult(holds) << otherwise << described(recipe_) << to_string(plan);
    };
    if (device_.kind != DeviceKind::cpu && !has(recipe_.kernel)) {
        return verdict(false, "this is not the kernel that was asked for");
    }
    if (device_.kind != DeviceKind::cpu && has("depthwise")) {
        const std::int64_t c = recipe_.c / recipe_.groups;
        const std::int64_t k = recipe_.k / recipe_.groups;
        return verdict(!recipe_.kernel.empty() || c * k <= 4 ||
                           (recipe_.groups > 1 && (std::min(c, k) == 1 || c * k <= 16 || (c == 8 && k == 8))),
                       "groups this wide should use the matrix instruction");
    }
    if ((recipe_.past_tma || recipe_.kernel.starts_with("window_fragment")) &&
        plan.instruction().starts_with("mma.sync")) {
        return testing::AssertionSuccess();
    }
    // The gradient of w sums over pixels, so its operands are transposed, as those of groups along K are.
    return uses_best_instruction(plan, device_,
                                 {.a = recipe_.type,
                                  .b = recipe_.second_type.value_or(recipe_.type),
                                  .precision = recipe_.precision,
                                  .grouped_along_k = recipe_.direction == backward_weight && has("window")})
           << described(recipe_);
}

} // namespace tilework::test
