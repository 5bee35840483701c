// Running plans: again, from many threads, on other tensors, with the caller's scratch and from host memory.
#include <future>

#include "gemm/product.hpp"
#include "support/device_test.hpp"

namespace tilework::test {
namespace {

/// Few tiles and a deep K, so that a GPU splits K and the order of its partial sums shows.
Recipe deep_recipe(Device device, unsigned seed = 1) {
    return {.m = 72,
            .n = 136,
            .k = device.kind == DeviceKind::emu ? 600 : 3000,
            .output = DType::f32,
            .formula = "alpha_beta",
            .data = Data::reals,
            .seed = seed};
}

Plan scratch_plan(const Product& product) {
    return plan_with_scratch(product.a().tensor(), product.b().tensor(), product.d().tensor(),
                             product.options());
}

using Plans = DeviceTest<>;

TEST_P(Plans, PlanningAndPreparingWriteNothing) {
    const Product product(device(), deep_recipe(device()));
    product.plan().prepare();
    EXPECT_TRUE(product.d().is_untouched());
}

TEST_P(Plans, TheSamePlanGivesTheSameBits) {
    const Product product(device(), deep_recipe(device()));
    for (const Plan& plan : {product.plan(), scratch_plan(product)}) {
        const std::vector<GuardedMatrix::Image> first = product.outputs_of(plan);
        ASSERT_TRUE(product.is_right());
        EXPECT_TRUE(product.repeats(plan, first));
    }
}

TEST_P(Plans, RunOnOtherTensors) {
    const Product planned(device(), deep_recipe(device(), 1));
    const Product other(device(), deep_recipe(device(), 2));
    const Plan plan = planned.plan();
    other.run_with(plan);
    EXPECT_TRUE(other.is_right());
    EXPECT_TRUE(planned.d().is_untouched());
    plan.run();
    EXPECT_TRUE(planned.is_right());
}

TEST_P(Plans, RunWithOtherNumbers) {
    const GuardedMatrix ones(device(), DType::f16, 32, 32, all(1));
    const GuardedMatrix d(device(), DType::f16, 32, 32);
    const Plan plan = plan_gemm(ones.tensor(), ones.tensor(), d.tensor(), {.epilogue = acc * 2 + 3});
    gemm(plan, ones.tensor(), ones.tensor(), d.tensor(), {.epilogue = acc * 5 + 7});
    EXPECT_TRUE(d.holds(all(167)));
}

TEST_P(Plans, ManyThreadsMayPlanAndRunAtOnce) {
    const Product planned(device(), deep_recipe(device()));
    const Plan shared = scratch_plan(planned);
    const auto work = [&](unsigned seed) {
        const Product product(device(), deep_recipe(device(), seed));
        for (int round = 0; round < (on_emulator() ? 1 : 5); ++round) {
            product.run_with(shared);
        }
        EXPECT_TRUE(product.is_right());
        EXPECT_TRUE(product.runs_right());
    };
    std::vector<std::future<void>> threads(on_emulator() ? 3 : 8);
    unsigned seed = 1;
    for (std::future<void>& thread : threads) {
        thread = std::async(std::launch::async, work, ++seed);
    }
    for (std::future<void>& thread : threads) {
        thread.get();
    }
}

TEST_P(Plans, HostTensorsTravelToTheNamedDeviceAndBack) {
    const Placement awkward{.padding = 3, .offset = 1, .line_step = -1};
    for (const Placement& placement : {Placement{}, awkward}) {
        const Recipe recipe{.m = 141,
                            .n = 99,
                            .k = 24,
                            .a = placement,
                            .b = placement,
                            .d = placement,
                            .operands = placement,
                            .formula = "every_kind"};
        EXPECT_TRUE(Product(Device{}, recipe).runs_right({.device = device()}));
    }
}

TEST_P(Plans, AHostOutputMayBeAnOperandOnTheNamedDevice) {
    const GuardedMatrix ones(Device{}, DType::f16, 30, 30, all(1));
    const GuardedMatrix d(Device{}, DType::f16, 30, 30, all(4));
    gemm(ones.tensor(), ones.tensor(), d.tensor(), {.beta = 2, .c = d.tensor(), .device = device()});
    EXPECT_TRUE(d.holds(all(38)));
}

TW_ON_A_SAMPLE_OF_DEVICES(Plans, std::vector{Plain{}});

using Staging = DeviceTest<>;

TEST_P(Staging, CarriesScalesOffsetsAndFurtherOutputs) {
    const Recipe batch{.m = 70,
                       .n = 40,
                       .k = 70,
                       .weights = DType::i4,
                       .b = {.batch_step = -1},
                       .shorthands = Shorthands{.bias = true},
                       .scale_b = per_block(32),
                       .sinks = {.preactivation = by_columns, .amax = true, .row_sums = true},
                       .b_batch = {3}};
    const Recipe grouped{.m = 70, .n = 40, .k = 24, .groups = {Groups::Axis::m, {9, 9, 61}}};
    EXPECT_TRUE(Product(Device{}, batch).runs_right({.device = device()}));
    EXPECT_TRUE(Product(Device{}, grouped).runs_right({.device = device()}));
}

// The other devices work in host memory.
TW_ON_DEVICES(cuda, Staging, on_device("cuda:0", std::vector{Plain{}}));
TW_ON_DEVICES(hip, Staging, on_device("hip:0", std::vector{Plain{}}));

struct ScratchUse {
    std::string name;
    Placement a = {};
    Placement b = {};
};

std::vector<ScratchUse> scratch_uses() {
    return {{"partial_sums"}, {"repacked_inputs", {.offset = 1}, {.step = 2}}};
}

class CallersWorkspace : public DeviceTest<ScratchUse> {
protected:
    [[nodiscard]] Recipe recipe() const {
        Recipe deep = deep_recipe(device());
        deep.a = variant().a;
        deep.b = variant().b;
        return deep;
    }
};

TEST_P(CallersWorkspace, MayHoldAnythingAndIsNotOverrun) {
    const Product product(device(), recipe());
    const Plan plan = scratch_plan(product);
    const GuardedMatrix memory = guarded_workspace(device(), plan.workspace());
    // The second run finds what the first one left.
    for (int round = 0; round < 2; ++round) {
        product.d().reset();
        plan.run(nullptr, {memory.tensor().data(), plan.workspace()});
        EXPECT_TRUE(product.is_right());
        EXPECT_TRUE(memory.has_intact_guards(memory.download()));
    }
    EXPECT_EQ(static_cast<bool>(memory.is_untouched()), plan.workspace() == 0);
}

TEST_P(CallersWorkspace, IsRefusedIfTooSmall) {
    const Product product(device(), recipe());
    const Plan plan = scratch_plan(product);
    if (on_cpu() && plan.workspace() == 0) {
        GTEST_SKIP() << "no CPU kernel asks for a workspace";
    }
    ASSERT_GT(plan.workspace(), 0U);
    const GuardedMatrix memory = guarded_workspace(device(), plan.workspace());
    EXPECT_THROW(plan.run(nullptr, {memory.tensor().data(), plan.workspace() - 1}), InvalidArgument);
    EXPECT_TRUE(product.d().is_untouched());
}

TW_ON_EVERY_DEVICE(CallersWorkspace, scratch_uses());

} // namespace
} // namespace tilework::test
