// What is planned for convolutions, on the CPU and on GPUs that need not be present.
#include "support/conv_plans.hpp"

#include <set>

#include <gmock/gmock.h>

#include "support/plans.hpp"

namespace tilework::test {
namespace {

using enum DType;
using testing::Contains;
using testing::HasSubstr;
using testing::StartsWith;

TEST(ConvPlans, TakeTheMatrixInstructionOnEveryTarget) {
    for (const TargetInfo& target : targets()) {
        for (const Plan& plan : layer_plans(target.name)) {
            EXPECT_TRUE(uses_best_instruction(plan, parse_device("emu:" + target.name), {f16, f16}));
        }
    }
}

using ConvPlansFor = testing::TestWithParam<const char*>;

// Unfolded, these inputs would be 49 times as large.
TEST_P(ConvPlansFor, NeverHoldTheUnfoldedInput) {
    const Dimensions shape = {64, 64, 128, 128};
    const Tensor w = channels_last(f16, {64, 64, 7, 7});
    const ConvOptions options{.padding = {3}, .target = GetParam()};
    const Tensor planar(nullptr, f16, shape);
    const auto bytes = static_cast<std::size_t>(planar.elements()) * 2;
    for (const Plan& plan : conv_plans(channels_last(f16, shape), w, options)) {
        EXPECT_LT(plan.workspace(), bytes) << to_string(plan);
    }
    for (const Plan& plan : conv_plans(planar, w, options)) {
        EXPECT_LT(plan.workspace(), 3 * bytes) << to_string(plan);
    }
}

TEST_P(ConvPlansFor, CopyNoSignalWithOneChannel) {
    const Tensor x(nullptr, f16, {8, 1, 1, 1000000});
    for (const Plan& plan : conv_plans(x, Tensor(nullptr, f16, {1, 1, 1, 3}), {.target = GetParam()})) {
        EXPECT_LT(plan.workspace(), static_cast<std::size_t>(x.elements())) << to_string(plan);
    }
}

TEST_P(ConvPlansFor, NameEachKernelOnceAndFindItByThatName) {
    const Tensor x = channels_last(f16, {64, 128, 28, 28});
    const Tensor w = channels_last(f16, {128, 128, 3, 3});
    const auto check = [](const auto& plan) {
        const std::vector<std::string> kernels = applicable_kernels(plan(""));
        EXPECT_EQ(std::set(kernels.begin(), kernels.end()).size(), kernels.size());
        for (const std::string& kernel : kernels) {
            EXPECT_EQ(plan(kernel).kernel(), kernel);
        }
    };
    const auto named = [](const std::string& kernel) {
        return ConvOptions{.padding = {1}, .target = GetParam(), .kernel = kernel};
    };
    check([&](const std::string& kernel) { return plan_conv(x, w, x, named(kernel)); });
    check([&](const std::string& kernel) { return plan_conv_backward_data(x, w, x, named(kernel)); });
    check([&](const std::string& kernel) { return plan_conv_backward_weight(x, x, w, named(kernel)); });
}

TEST_P(ConvPlansFor, RunOneTapAsAGemm) {
    for (const Plan& plan : conv_plans(channels_last(f16, {64, 256, 14, 14}),
                                       channels_last(f16, {512, 256, 1, 1}), {.target = GetParam()})) {
        EXPECT_THAT(plan.notes(), Contains(HasSubstr("plain GEMM"))) << to_string(plan);
    }
}

TEST_P(ConvPlansFor, RunOneChannelAGroupDirectly) {
    for (const Plan& plan :
         conv_plans(channels_last(f16, {64, 96, 56, 56}), channels_last(f16, {96, 1, 7, 7}),
                    {.padding = {3}, .groups = 96, .target = GetParam()})) {
        EXPECT_THAT(plan.kernel(), StartsWith("depthwise")) << to_string(plan);
    }
}

INSTANTIATE_TEST_SUITE_P(Targets, ConvPlansFor, testing::Values("sm_90a", "gfx942", "gfx1151"),
                         [](const auto& parameter) { return std::string(parameter.param); });

TEST(ConvPlans, SayWhyHopperLeavesItsMainloop) {
    const Plan plan = conv_plans(channels_last(f16, {8, 64, 200, 200}), channels_last(f16, {64, 64, 3, 3}),
                                 {.stride = {9}, .target = "sm_90a"})
                          .front();
    EXPECT_THAT(plan.instruction(), StartsWith("mma.sync"));
    EXPECT_THAT(plan.rejected(),
                Contains(testing::FieldsAre(StartsWith("window_hopper"), HasSubstr("stride"), false)));
}

TEST(ConvPlans, SayThatTf32x3RunsAsF32) {
    const Plan plan = conv_plans(channels_last(f32, {8, 64, 20, 20}), channels_last(f32, {64, 64, 3, 3}),
                                 {.precision = Precision::tf32x3, .target = "sm_90a"})
                          .front();
    EXPECT_THAT(plan.instruction(), StartsWith("fma"));
    EXPECT_THAT(plan.notes(), Contains(HasSubstr("tf32x3")));
}

} // namespace
} // namespace tilework::test
