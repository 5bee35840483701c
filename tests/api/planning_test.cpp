// What a plan says, and how a kernel is asked for. A GPU target is planned for without its GPU.
#include <algorithm>
#include <set>

#include "support/guarded_matrix.hpp"
#include "support/refusal.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

using testing::HasSubstr;

/// For a target, tensors need no memory.
Plan plan_for(const std::string& target, const std::string& kernel = "", DType dtype = DType::bf16) {
    return plan_gemm(Tensor(nullptr, dtype, {512, 4096}), Tensor(nullptr, dtype, {4096, 1024}),
                     Tensor(nullptr, dtype, {512, 1024}), {.target = target, .kernel = kernel});
}

TEST(Planning, AHopperPlanNamesItsTargetAndInstruction) {
    const Plan plan = plan_for("sm_90a");
    EXPECT_EQ(plan.target(), "sm_90a");
    EXPECT_THAT(plan.instruction(), testing::StartsWith("wgmma"));
    EXPECT_THAT(to_string(plan), testing::AllOf(HasSubstr(plan.kernel()), HasSubstr(plan.instruction()),
                                                HasSubstr(plan.rejected().at(0).kernel)));
}

TEST(Planning, ARefusalOpensWithTheReasonOfTheKernelThatTakesTheMost) {
    const auto plan_row = [] {
        const Tensor row(nullptr, DType::f16, {1, (std::int64_t{1} << 30) + 1});
        plan_softmax(row, row, {.target = "sm_90a"});
    };
    EXPECT_THAT(plan_row, is_refused_with<Unsupported>("this call: it takes rows of up to 1073741824"));
}

TEST(Planning, APlanForATargetCannotRun) {
    EXPECT_THAT([] { plan_for("sm_90a").run(); }, is_refused_with("sm_90a", "only be compiled"));
}

TEST(Planning, EveryTargetTakesTheInstructionThatItLists) {
    for (const TargetInfo& target : targets()) {
        // Without a compiler that accepts DPP8, the plan has plain dot2.
        const std::string listed = target.instruction.substr(0, target.instruction.find("_dpp8"));
        EXPECT_THAT(plan_for(target.name, "", DType::f16).instruction(), testing::StartsWith(listed))
            << target.name;
    }
}

TEST(Planning, ALesserInstructionRunsOnlyByName) {
    const Plan plan = plan_for("sm_90a", "mma.sync");
    EXPECT_EQ(plan.instruction(), "mma.sync.m16n8k16");
    const std::vector<RejectedKernel> rejected = plan_for("sm_90a").rejected();
    const auto passed_over = std::ranges::find(rejected, plan.kernel(), &RejectedKernel::kernel);
    ASSERT_NE(passed_over, rejected.end());
    EXPECT_THAT(passed_over->reason, HasSubstr("faster instruction"));
}

TEST(Planning, NotesTellOfPlainFmaAndOfFlushedSubnormals) {
    EXPECT_THAT(plan_for("gfx1030", "", DType::bf16).notes(),
                testing::Contains(HasSubstr("no matrix instruction")));
    EXPECT_THAT(plan_for("gfx90a").notes(), testing::Contains(HasSubstr("subnormal")));
    EXPECT_THAT(plan_for("gfx942").notes(), testing::Not(testing::Contains(HasSubstr("subnormal"))));
}

TEST(Planning, EveryRivalIsListedOnceWithAReasonApplicableOnesFirst) {
    const Plan plan = plan_for("sm_90a");
    const std::vector<RejectedKernel> rivals = plan.rejected();
    ASSERT_FALSE(rivals.empty());
    EXPECT_TRUE(std::ranges::is_partitioned(rivals, &RejectedKernel::applicable));
    std::set<std::string> names = {plan.kernel()};
    for (const RejectedKernel& rival : rivals) {
        EXPECT_TRUE(names.insert(rival.kernel).second) << rival.kernel;
        EXPECT_FALSE(rival.reason.empty()) << rival.kernel;
    }
}

TEST(Planning, AFullNameGetsThatKernelOrTheReasonWhyNot) {
    for (const RejectedKernel& rival : plan_for("sm_90a").rejected()) {
        if (rival.applicable) {
            EXPECT_EQ(plan_for("sm_90a", rival.kernel).kernel(), rival.kernel);
        } else {
            EXPECT_THAT([&] { plan_for("sm_90a", rival.kernel); },
                        is_refused_with<Unsupported>(rival.kernel, rival.reason));
        }
    }
}

TEST(Planning, APartOfANameGetsTheCheapestKernelThatHasIt) {
    const Plan cheapest = plan_for("sm_90a");
    std::vector<std::string> ranked = {cheapest.kernel()};
    for (const RejectedKernel& rival : cheapest.rejected()) {
        if (rival.applicable) {
            ranked.push_back(rival.kernel);
        }
    }
    for (const std::string& name : ranked) {
        const std::string part = name.substr(1);
        const auto first = std::ranges::find_if(
            ranked, [&](const std::string& each) { return each.find(part) != std::string::npos; });
        ASSERT_EQ(plan_for("sm_90a", part).kernel(), *first);
    }
}

TEST(Planning, AForcedPlanSaysWhyCheaperKernelsLost) {
    const Plan cheapest = plan_for("sm_90a");
    const std::string second = cheapest.rejected().at(0).kernel;
    const RejectedKernel passed_over = plan_for("sm_90a", second).rejected().at(0);
    EXPECT_EQ(passed_over.kernel, cheapest.kernel());
    EXPECT_THAT(passed_over.reason, HasSubstr("asks for '" + second + "'"));
    EXPECT_TRUE(passed_over.applicable);
}

TEST(Planning, ACpuPlanHasNothingToCompile) {
    const GuardedMatrix ones(Device{}, DType::f32, 64, 64, all(1));
    const GuardedMatrix d(Device{}, DType::f32, 64, 64);
    const Plan plan = plan_gemm(ones.tensor(), ones.tensor(), d.tensor());
    EXPECT_EQ(plan.target(), describe(Device{}).target);
    EXPECT_TRUE(plan.compile().empty());
}

TEST(Planning, AnEmptyOutputNeedsNoKernel) {
    const GuardedMatrix b(Device{}, DType::f32, 4, 4, all(1));
    const Tensor empty(nullptr, DType::f32, {0, 4});
    const Plan plan = plan_gemm(empty, b.tensor(), empty);
    EXPECT_EQ(plan.instruction(), "none");
    EXPECT_EQ(plan.workspace(), 0U);
    EXPECT_TRUE(plan.rejected().empty());
    plan.run();
}

TEST(Planning, AnEmptyPlanTakesTheOptionsThatMadeIt) {
    const GuardedMatrix b(Device{}, DType::f32, 4, 4, all(1));
    const Tensor empty(nullptr, DType::f32, {0, 4});
    const GemmOptions options{.kernel = "portable"};
    EXPECT_NO_THROW(gemm(plan_gemm(empty, b.tensor(), empty, options), empty, b.tensor(), empty, options));
}

TEST(Planning, RebindingToAnotherDeviceNamesBoth) {
    const Tensor here(nullptr, DType::f32, {0, 0});
    const Tensor there(nullptr, DType::f32, {0, 0}, Device{DeviceKind::cuda, 0});
    EXPECT_THAT([&] { gemm(plan_gemm(here, here, here), there, there, there); },
                is_refused_with("cpu", "cuda:0"));
}

TEST(Planning, RebindingMatchesNamesAsPlanningDoes) {
    const Tensor a(nullptr, DType::bf16, {64, 4096});
    const Tensor d(nullptr, DType::bf16, {64, 64});
    const Plan plan = plan_gemm(a, a.transposed(), d, {.target = "sm_90a", .kernel = "split16"});
    const auto rebinding = [&](const char* kernel) {
        return [&, kernel] { gemm(plan, a, a.transposed(), d, {.target = "sm_90a", .kernel = kernel}); };
    };
    EXPECT_THAT(rebinding("split1"), is_refused_with("another kernel"));
    // A name that matches gets as far as the run.
    EXPECT_THAT(rebinding("hopper"), is_refused_with("only be compiled"));
    EXPECT_THAT(rebinding("plit16"), is_refused_with("only be compiled"));
}

} // namespace
} // namespace tilework::test
