// One seeded GEMM on a device: its guarded tensors, and the check of a run against an f64 reference.
#pragma once

#include <vector>

#include "gemm/arguments.hpp"
#include "gemm/recipe.hpp"
#include "support/plans.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {

/// Checks the plan of a call, then runs it.
void checked_gemm(const GuardedMatrix& a, const GuardedMatrix& b, const GuardedMatrix& d,
                  const GemmOptions& options = {});

class Product {
public:
    Product(Device device, Recipe recipe);

    [[nodiscard]] const Arguments& arguments() const { return arguments_; }
    [[nodiscard]] const GuardedMatrix& a() const { return arguments_.a; }
    [[nodiscard]] const GuardedMatrix& b() const { return arguments_.b; }
    [[nodiscard]] const GuardedMatrix& d() const { return arguments_.d; }
    [[nodiscard]] Factors factors() const;

    /// `base` with the recipe's epilogue, scales and further outputs.
    [[nodiscard]] GemmOptions options(GemmOptions base = {}) const;
    [[nodiscard]] Plan plan(const GemmOptions& base = {}) const;

    /// Runs a plan that was made for other tensors on these.
    void run_with(const Plan& plan, const GemmOptions& base = {}) const;
    /// Poisons the outputs, runs a plan that was made for these tensors, and gives what they then hold.
    [[nodiscard]] std::vector<GuardedMatrix::Image> outputs_of(const Plan& plan) const;
    /// Whether further runs give the same bits. The emulator takes its blocks in another order each time.
    [[nodiscard]] testing::AssertionResult repeats(const Plan& plan,
                                                   const std::vector<GuardedMatrix::Image>& first) const;

    /// Whether the outputs are within the error bound, their guards are intact and the inputs are unchanged.
    [[nodiscard]] testing::AssertionResult is_right() const { return is_right(device_); }
    /// Poisons the outputs, plans, runs, and checks both plan and result.
    [[nodiscard]] testing::AssertionResult runs_right(const GemmOptions& base = {}) const;

private:
    void run(const Plan& plan) const;
    [[nodiscard]] testing::AssertionResult is_right(Device computed_on) const;

    Device device_;
    Recipe recipe_;
    Arguments arguments_;
};

} // namespace tilework::test
