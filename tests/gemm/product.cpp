// Plans, runs and checks a recipe.
#include "gemm/product.hpp"

#include <utility>

#include "gemm/reference.hpp"
#include "tilework/emulator.hpp"

namespace tilework::test {

void checked_gemm(const GuardedMatrix& a, const GuardedMatrix& b, const GuardedMatrix& d,
                  const GemmOptions& options) {
    const Plan plan = plan_gemm(a.tensor(), b.tensor(), d.tensor(), options);
    const bool may_have_blocks = options.scale_a.tensor || options.scale_b.tensor;
    EXPECT_TRUE(
        uses_best_instruction(plan, d.tensor().device(),
                              {a.tensor().dtype(), b.tensor().dtype(), options.precision, may_have_blocks}));
    plan.run();
    EXPECT_TRUE(a.is_untouched());
    EXPECT_TRUE(b.is_untouched());
}

Product::Product(Device device, Recipe recipe)
    : device_(device), recipe_(std::move(recipe)), arguments_(make_arguments(device, recipe_)) {}

Factors Product::factors() const {
    const auto is_short = [](const Scaling& scaling) { return scaling.has_blocks() && scaling.depth < 128; };
    const auto is_mx = [](const Scaling& scaling) {
        return scaling.depth == 32 && scaling.type == DType::e8m0;
    };
    return {.a = recipe_.input,
            .b = recipe_.b_type(),
            .precision = recipe_.precision,
            .short_blocks = is_short(recipe_.scale_a) || is_short(recipe_.scale_b),
            .microscaled = is_mx(recipe_.scale_a) && is_mx(recipe_.scale_b),
            .grouped_along_k = recipe_.groups.axis == Groups::Axis::k};
}

GemmOptions Product::options(GemmOptions base) const {
    return make_options(recipe_, arguments_, std::move(base));
}

Plan Product::plan(const GemmOptions& base) const {
    if (const std::optional<GuardedMatrix>& offsets = arguments_.offsets) {
        return plan_grouped_gemm(a().tensor(), b().tensor(), offsets->vector(), d().tensor(), options(base));
    }
    return plan_gemm(a().tensor(), b().tensor(), d().tensor(), options(base));
}

void Product::run_with(const Plan& plan, const GemmOptions& base) const {
    if (const std::optional<GuardedMatrix>& offsets = arguments_.offsets) {
        grouped_gemm(plan, a().tensor(), b().tensor(), offsets->vector(), d().tensor(), options(base));
    } else {
        gemm(plan, a().tensor(), b().tensor(), d().tensor(), options(base));
    }
}

void Product::run(const Plan& plan) const {
    for (const GuardedMatrix* output : arguments_.outputs()) {
        output->reset();
    }
    plan.run();
}

std::vector<GuardedMatrix::Image> Product::outputs_of(const Plan& plan) const {
    run(plan);
    std::vector<GuardedMatrix::Image> images;
    for (const GuardedMatrix* output : arguments_.outputs()) {
        images.push_back(output->download());
    }
    return images;
}

testing::AssertionResult Product::repeats(const Plan& plan,
                                          const std::vector<GuardedMatrix::Image>& first) const {
    for (int round = 1; round <= (device_.kind == DeviceKind::emu ? 2 : 20); ++round) {
        bool is_same = false;
        emulator::observe([&] { is_same = outputs_of(plan) == first; }, round);
        if (!is_same) {
            return testing::AssertionFailure()
                   << "run " << round << " of " << plan.kernel() << " gave other bits";
        }
    }
    return testing::AssertionSuccess();
}

testing::AssertionResult Product::is_right(Device computed_on) const {
    std::vector<testing::AssertionResult> checks;
    for (const GuardedMatrix* input : arguments_.inputs()) {
        checks.push_back(input->is_untouched());
    }
    checks.push_back(matches_reference(recipe_, arguments_, describe(computed_on).target));
    for (testing::AssertionResult& check : checks) {
        if (!check) {
            return check << "\nin " << recipe_;
        }
    }
    return testing::AssertionSuccess();
}

testing::AssertionResult Product::runs_right(const GemmOptions& base) const {
    const Plan chosen = plan(base);
    const Device device = base.device.value_or(device_);
    run(chosen);
    if (testing::AssertionResult right = is_right(device); !right) {
        return right << "\n" << to_string(chosen);
    }
    // On the CPU a kernel asked for by name may belong to an older instruction set.
    const bool multiplies = d().tensor().elements() * recipe_.k > 0;
    if (multiplies && (base.kernel.empty() || device.kind != DeviceKind::cpu)) {
        return uses_best_instruction(chosen, device, factors()) << "\nin " << recipe_;
    }
    return testing::AssertionSuccess();
}

} // namespace tilework::test
