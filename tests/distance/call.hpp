// One seeded call on a device: its guarded tensors, and the checks of its plan and its results.
#pragma once

#include <optional>
#include <vector>

#include "distance/recipe.hpp"
#include "distance/reference.hpp"
#include "support/plans.hpp"

namespace tilework::test {

/// Whether the metric can be had from a product, perhaps of rows that a pass has changed.
bool has_product_form(Metric metric);

class Call {
public:
    Call(Device device, Recipe recipe);

    /// With the recipe's kernel, unless one is named here.
    [[nodiscard]] Plan plan(const std::string& kernel = "") const;

    void poison_outputs(Stream stream = nullptr) const;
    [[nodiscard]] std::vector<GuardedMatrix::Image> outputs() const;

    /// Whether the outputs are within their bounds, their guards are intact and the inputs are unchanged.
    [[nodiscard]] testing::AssertionResult is_right() const;
    /// Poisons the outputs, runs, and checks both plan and result.
    [[nodiscard]] testing::AssertionResult runs_right(const Plan& plan) const;
    [[nodiscard]] testing::AssertionResult runs_right() const { return runs_right(plan()); }
    /// Whether another run, in a poisoned workspace of the caller's, gives the bits that the outputs hold.
    [[nodiscard]] testing::AssertionResult repeats(const Plan& plan) const;

private:
    [[nodiscard]] testing::AssertionResult is_expected(const Plan& plan) const;
    [[nodiscard]] testing::AssertionResult
    matches_reference(const std::vector<GuardedMatrix::Image>& images) const;
    [[nodiscard]] testing::AssertionResult are_nearest(std::int64_t query, std::span<const Estimate> exact,
                                                       std::span<const double> distances,
                                                       std::span<const double> indices) const;

    Device device_;
    Recipe recipe_;
    GuardedMatrix x_;
    GuardedMatrix y_;
    GuardedMatrix filter_;
    /// The distances, and in a search the indices.
    std::vector<GuardedMatrix> outputs_;
    Reference reference_;
};

} // namespace tilework::test
