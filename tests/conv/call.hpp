// A recipe's tensors on a device, and the checks of what a plan does with them.
#pragma once

#include <optional>
#include <vector>

#include "conv/reference.hpp"

namespace tilework::test {

Plan plan_of(Direction direction, const Tensor& first, const Tensor& second, const Tensor& output,
             const ConvOptions& options);

class Call {
public:
    /// The tensors lie on `memory` if that is given, and the device stages them.
    Call(Device device, const Recipe& recipe, std::optional<Device> memory = std::nullopt);

    /// Without a name, that of the recipe.
    [[nodiscard]] Plan plan(const std::string& kernel = "") const;

    /// Runs on a poisoned output and workspace, and checks the output, the guards and the inputs.
    [[nodiscard]] testing::AssertionResult runs_right(const Plan& plan) const;
    /// The same through the function that takes tensors: with a plan made for other ones, or with none.
    [[nodiscard]] testing::AssertionResult is_right_when_called(const Plan* plan = nullptr) const;
    /// Whether one more run, with scratch from the library's pool, leaves the same bits.
    [[nodiscard]] testing::AssertionResult repeats(const Plan& plan) const;
    /// Whether the plan multiplies with the instruction that suits the device and the recipe.
    [[nodiscard]] testing::AssertionResult suits(const Plan& plan) const;

    [[nodiscard]] const GuardedTensor& first() const { return first_; }
    [[nodiscard]] const GuardedTensor& second() const { return second_; }
    [[nodiscard]] const GuardedTensor& output() const { return output_; }

private:
    /// The ends of what an element may be. Both are NaN where it must be.
    struct Range {
        double low;
        double high;
    };

    [[nodiscard]] Tensor as_given(const GuardedTensor& tensor) const;
    [[nodiscard]] ConvOptions options(const std::string& kernel) const;
    [[nodiscard]] std::vector<Range> expected_ranges(const Sums& sums) const;
    [[nodiscard]] testing::AssertionResult holds_expected_values(const GuardedTensor::Image& image) const;
    [[nodiscard]] testing::AssertionResult is_right() const;

    Device device_;
    Recipe recipe_;
    GuardedTensor first_;
    GuardedTensor second_;
    GuardedTensor output_;
    /// The bias, or the residual.
    std::optional<GuardedTensor> operand_;
    std::vector<Range> expected_;
    bool has_terms_ = false;
};

} // namespace tilework::test
