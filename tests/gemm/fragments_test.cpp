// The fragment mainloop's large and thin tiles, which the planner seldom takes for a product of a test's
// size.
#include <gmock/gmock.h>

#include "gemm/cases.hpp"
#include "tilework/emulator.hpp"

namespace tilework::test {
namespace {

using enum DType;
using testing::Contains;
using testing::HasSubstr;

constexpr Shorthands relu{.activation = Activation::relu};

Recipe thin(const Recipe& recipe) {
    return with_shape(19, 288, 416, recipe);
}

std::vector<OnDevice<Case>> nvidia_cases(const std::string& device) {
    const std::string large = "mma.sync_128x128_split1";
    const std::vector<Case> cases = {
        {"f64_nt", aligned({.input = f64, .b = by_columns}), large},
        {"tf32_tn", aligned({.input = f32, .a = by_columns, .precision = Precision::tf32}), large},
        {"u8_i8_nn", aligned({.input = u8, .weights = i8, .output = i32}), large},
        {"e5m2_e2m1_in_blocks_nt",
         aligned({.input = e5m2,
                  .weights = e2m1,
                  .b = by_columns,
                  .scale_a = per_block(256),
                  .scale_b = per_block(32)}),
         large},
        {"gated_i4_nn",
         aligned({.weights = i4, .shorthands = relu, .scale_b = per_block(128, f16), .gated = true}), large},
        {"bf16_i8_in_groups_nt",
         aligned({.input = bf16, .weights = i8, .b = by_columns, .scale_b = per_block(64)}), large},
        {"thin_i4_nt", thin({.input = bf16, .weights = i4, .b = by_columns, .scale_b = per_block(64, bf16)}),
         "mma.sync_16x128_split1"},
        {"thin_i8_f16_tn", with_shape(288, 16, 416, {.input = i8, .weights = f16, .a = by_columns}),
         "mma.sync_128x16_split1"},
        {"f32_tt", aligned({.input = f32, .a = by_columns, .b = by_columns}), "fma_128x128_split1"},
        {"i8_u8_by_fma_nt", aligned({.input = i8, .weights = u8, .output = i32, .b = by_columns}),
         "fma_128x128_split1"},
    };
    return on_device(device, cases);
}

std::vector<OnDevice<Case>> emulated_cases() {
    std::vector<OnDevice<Case>> all = nvidia_cases("emu:sm_89");
    const auto add = [&](const std::string& target, const Case& each) {
        all.push_back({"emu:" + target, each});
    };
    const std::string large = "128x128_split1";
    const Recipe mx{.input = e2m1, .b = by_columns, .scale_a = microscaled, .scale_b = microscaled};
    add("sm_90a", {"f64_nn", aligned({.input = f64}), large});
    add("gfx908", {"f64_nt", aligned({.input = f64, .b = by_columns}), large});
    add("gfx908", {"u8_nt", aligned({.input = u8, .output = i32, .b = by_columns}), large});
    add("gfx90a", {"f64_tn", aligned({.input = f64, .a = by_columns}), large});
    add("gfx90a", {"thin_e5m2_nn", thin({.weights = e5m2, .output = f32}), "16x128_split1"});
    add("gfx942", {"tf32_nt", aligned({.input = f32, .b = by_columns, .precision = Precision::tf32}), large});
    add("gfx942",
        {"u8_i8_in_blocks_nn", aligned({.input = u8, .weights = i8, .scale_a = per_block(64)}), large});
    add("gfx942",
        {"thin_gated_i4_nn", thin({.weights = i4, .shorthands = relu, .gated = true}), "16x128_split1"});
    add("gfx950", {"i8_u8_nt", aligned({.input = i8, .weights = u8, .output = i32, .b = by_columns}), large});
    add("gfx950", {"mx_e2m1_nt", aligned(mx), large});
    add("gfx950", {"mx_e2m1_e5m2_batch_tn",
                   aligned({.input = e2m1,
                            .weights = e5m2,
                            .a = by_columns,
                            .scale_a = per_block(64, e8m0),
                            .a_batch = {2}}),
                   large});
    add("gfx950", {"mx_gated_nn",
                   aligned({.input = e4m3,
                            .weights = e2m1,
                            .shorthands = relu,
                            .scale_a = microscaled,
                            .scale_b = microscaled,
                            .gated = true}),
                   large});
    add("gfx1030", {"i8_u8_nn", aligned({.input = i8, .weights = u8, .output = i32}), large});
    add("gfx1030", {"bf16_i4_nt",
                    aligned({.input = bf16, .weights = i4, .b = by_columns, .scale_b = per_block(32, bf16)}),
                    "128x64_split1"});
    add("gfx1100",
        {"gated_e4m3_in_blocks_nt",
         aligned(
             {.input = e4m3, .b = by_columns, .shorthands = relu, .scale_a = per_block(128), .gated = true}),
         "128x64_split1"});
    add("gfx1100", {"thin_i4_nt", thin({.weights = i4, .b = by_columns, .scale_b = per_block(32, f16)}),
                    "16x128_split1"});
    add("gfx1201", {"e5m2_e4m3_nt", aligned({.input = e5m2, .weights = e4m3, .b = by_columns}), large});
    return all;
}

using FragmentTiles = DeviceTest<Case>;

// The lines are whole vectors, so whatever is widened must be widened in the mainloop.
TEST_P(FragmentTiles, AreExactWithoutAWorkspace) {
    const Product product(small_device(), variant().recipe);
    const Plan plan = product.plan({.kernel = variant().kernel});
    EXPECT_EQ(plan.workspace(), 0) << to_string(plan);
    plan.run();
    EXPECT_TRUE(product.is_right()) << to_string(plan);
}

TW_ON_DEVICES(cuda, FragmentTiles, nvidia_cases("cuda:0"));
TW_ON_DEVICES(full_emu, FragmentTiles, emulated_cases());

Plan large_plan(const std::string& target, DType a, DType b, GemmOptions options = {}) {
    constexpr std::int64_t side = 4096;
    options.target = target;
    const Tensor left(nullptr, a, {side, side});
    const Tensor right = Tensor(nullptr, b, {side, side}).transposed();
    return plan_gemm(left, right, Tensor(nullptr, gemm_dtype(left, right, options), {side, side}), options);
}

TEST(FragmentPlans, PromoteFp8OnlyWhereItsSumsAreNarrow) {
    const auto promotes = Contains(HasSubstr("promoted"));
    EXPECT_THAT(large_plan("sm_89", e4m3, e4m3).notes(), promotes);
    EXPECT_THAT(large_plan("sm_89", e4m3, e4m3, {.fast_accumulation = true}).notes(), testing::Not(promotes));
    EXPECT_THAT(large_plan("gfx950", e4m3, e4m3).notes(), testing::Not(promotes));
}

TEST(FragmentPlans, WidenWeightsInTheMainloopAndOftenUsedFp8ByAPass) {
    const Plan weights = large_plan("gfx942", bf16, i4, {.kernel = "split1"});
    EXPECT_THAT(weights.notes(), Contains("i4 is widened exactly to bf16 in the mainloop"));
    EXPECT_EQ(weights.workspace(), 0);
    EXPECT_THAT(large_plan("gfx90a", e5m2, e5m2).notes(),
                Contains("e5m2 is widened exactly to bf16 by a pass"));
}

TEST(FragmentPlans, WidenOneOfTwoE2m1OperandsOfTheScaledMfma) {
    const Tensor scales(nullptr, e8m0, {4096, 128});
    const Plan plan = large_plan("gfx950", e2m1, e2m1, {.scale_a = scales, .scale_b = scales.transposed()});
    EXPECT_THAT(plan.instruction(), testing::StartsWith("mfma_scale"));
    EXPECT_THAT(plan.notes(), Contains("e2m1 is widened exactly to e4m3 in the mainloop"));
}

using FragmentStages = DeviceTest<Case>;

TEST_P(FragmentStages, HaveNoBankConflicts) {
    const auto conflicts = [&](std::int64_t k) {
        const Product product(device(), with_shape(128, 128, k, variant().recipe));
        const Plan plan = product.plan({.kernel = "128x128_split1"});
        return emulator::observe([&] { plan.run(); }).bank_conflicts;
    };
    // The epilogue's do not grow with K.
    EXPECT_EQ(conflicts(256), conflicts(128));
}

const std::vector<OnDevice<Case>> stage_cases = {
    {"emu:sm_89", {"f32_nt", {.input = f32, .b = by_columns}}},
    {"emu:sm_89", {"f64_nn", {.input = f64}}},
    {"emu:sm_89", {"tf32_nn", {.input = f32, .precision = Precision::tf32}}},
    {"emu:gfx942", {"i8_nt", {.input = i8, .output = i32, .b = by_columns}}},
};

TW_ON_DEVICES(full_emu, FragmentStages, stage_cases);

} // namespace
} // namespace tilework::test
