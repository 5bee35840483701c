// Stream-K, which shares the steps along K of a last wave that would leave multiprocessors idle.
#include "gemm/cases.hpp"

namespace tilework::test {
namespace {

using enum DType;

std::vector<Case> stream_k() {
    std::vector<Case> cases = {
        {"one_tile", with_shape(56, 30, 1100, {.output = f32, .formula = "every_kind"})},
        {"several_waves",
         with_shape(600, 136, 520, {.input = bf16, .b = by_columns, .formula = "alpha_beta"})},
        {"batch", with_shape(60, 60, 700,
                             {.formula = "bias_relu", .a_batch = {7}, .b_batch = {7}, .operand_batch = {7}})},
        {"i8", with_shape(300, 60, 1100, {.input = i8, .output = i32, .b = by_columns})},
        {"f64", with_shape(300, 60, 300, {.input = f64})},
        {"block_scales",
         with_shape(300, 60, 1104,
                    {.input = e4m3, .b = by_columns, .scale_a = per_block(256), .scale_b = per_square})},
    };
    for (Case& each : cases) {
        each.kernel = "streamk";
    }
    return cases;
}

using StreamK = CaseTest;

TEST_P(StreamK, IsRightAndGivesTheSameBitsOnEveryRun) {
    expect_right();

    Recipe recipe = variant().recipe;
    recipe.data = Data::reals;
    const Product product(small_device(), recipe);
    const Plan plan = product.plan({.kernel = "streamk"});
    EXPECT_TRUE(plan.kernel().ends_with("_streamk")) << plan.kernel();
    EXPECT_TRUE(product.repeats(plan, product.outputs_of(plan)));
}

TW_ON_GPUS(StreamK, stream_k(), Share::sample);

} // namespace
} // namespace tilework::test
