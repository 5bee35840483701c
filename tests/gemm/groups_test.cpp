// Grouped products along M, N and K.
#include <array>
#include <random>

#include "gemm/cases.hpp"
#include "support/refusal.hpp"

namespace tilework::test {
namespace {

using enum DType;
using Axis = Groups::Axis;

/// Seven groups within 304: empty ones first, last and between, one of a single line, and one of several
/// tiles.
Recipe uneven(Axis axis, Recipe recipe) {
    recipe.groups.axis = axis;
    recipe.groups.ends = {0, 17, 17, 18, 219, 283, 283};
    const auto extent = [&](Axis own, std::int64_t otherwise) { return own == axis ? 304 : otherwise; };
    const std::int64_t k = recipe.scale_a.has_blocks() || recipe.scale_b.has_blocks() ? 272 : 96;
    return with_shape(extent(Axis::m, 80), extent(Axis::n, 144), extent(Axis::k, k), recipe);
}

/// More groups than a warp or a block has threads, most of them tiny or empty, that fill the axis.
Recipe many(Axis axis, Recipe recipe) {
    std::mt19937 random(4); // NOLINT(bugprone-random-generator-seed): a failure must repeat.
    recipe.groups.axis = axis;
    std::int64_t end = 0;
    for (int group = 0; group < 530; ++group) {
        end += random() % 8 == 0 ? static_cast<std::int64_t>(random() % 20) : 0;
        recipe.groups.ends.push_back(end);
    }
    return with_shape(axis == Axis::m ? end : 9, 24, axis == Axis::k ? end : 16, recipe);
}

std::vector<Case> groups() {
    constexpr Shorthands with_bias{.bias = true};
    constexpr Groups among_nan{.odd_ones_are_nan = true};
    std::vector<Case> cases = {
        {"m_nt_among_nan", uneven(Axis::m, {.input = bf16, .b = by_columns, .groups = among_nan})},
        {"m_nn_with_a_bias_for_each", uneven(Axis::m, {.shorthands = with_bias, .operand_batch = {7}})},
        {"m_tn_to_column_major",
         uneven(Axis::m, {.a = by_columns, .d = by_columns, .formula = "every_kind"})},
        {"m_many", many(Axis::m, {.input = bf16, .b = by_columns})},
        {"m_misaligned_f32",
         uneven(Axis::m, {.input = f32, .a = {.offset = 1}, .b = {.batch_padding = 3}, .d = {.padding = 1}})},
        {"m_scaled_e4m3_with_amax", uneven(Axis::m, {.input = e4m3,
                                                     .b = by_columns,
                                                     .scale_a = by_vector,
                                                     .scale_b = by_vector,
                                                     .sinks = {.amax = true}})},
        {"m_e4m3_in_blocks", uneven(Axis::m, {.input = e4m3,
                                              .output = bf16,
                                              .b = by_columns,
                                              .scale_a = per_block(128),
                                              .scale_b = per_square})},
        {"m_i4_weights", uneven(Axis::m, {.weights = i4, .b = by_columns, .scale_b = per_block(32, f16)})},
        {"m_mx_e2m1", uneven(Axis::m, {.input = e4m3,
                                       .weights = e2m1,
                                       .b = by_columns,
                                       .scale_a = microscaled,
                                       .scale_b = microscaled})},
        {"m_gated", uneven(Axis::m, {.input = bf16,
                                     .b = by_columns,
                                     .shorthands = Shorthands{.bias = true, .activation = Activation::silu},
                                     .gated = true,
                                     .sinks = {.preactivation = Placement{}},
                                     .operand_batch = {7}})},
        {"m_gated_mx_weights",
         uneven(Axis::m, {.input = bf16,
                          .weights = e2m1,
                          .b = by_columns,
                          .shorthands = Shorthands{.bias = true, .activation = Activation::relu},
                          .scale_b = microscaled,
                          .gated = true,
                          .operand_batch = {7}})},
        {"n_nn_among_nan", uneven(Axis::n, {.groups = among_nan})},
        {"n_scaled_i8_nt", uneven(Axis::n, {.input = i8,
                                            .b = by_columns,
                                            .formula = "every_kind",
                                            .scale_a = by_vector,
                                            .scale_b = by_vector})},
        {"k_tn_among_nan",
         uneven(Axis::k, {.input = bf16, .output = f32, .a = by_columns, .groups = among_nan})},
        {"k_nt_among_nan", uneven(Axis::k, {.b = by_columns, .groups = among_nan})},
        {"k_nn_with_operands_for_each", uneven(Axis::k, {.formula = "every_kind", .operand_batch = {7}})},
        {"k_many", many(Axis::k, {.input = bf16, .output = f32, .a = by_columns})},
        {"k_tf32_among_nan",
         uneven(Axis::k, {.input = f32, .precision = Precision::tf32, .groups = among_nan})},
        {"k_i8", uneven(Axis::k, {.input = i8, .output = i32, .b = by_columns})},
        {"k_scaled_e4m3", uneven(Axis::k, {.input = e4m3,
                                           .b = by_columns,
                                           .shorthands = with_bias,
                                           .scale_a = by_vector,
                                           .scale_b = by_vector,
                                           .operand_batch = {7}})},
    };
    for (Case& each : cases) {
        each.kernel = "";
    }
    return cases;
}

using Grouped = CaseTest;

TEST_P(Grouped, EachGroupHasItsOwnProduct) {
    expect_right();
}

TW_ON_A_SAMPLE_OF_DEVICES(Grouped, groups());

struct Cut {
    std::string name;
    Axis axis;
};

/// Writes over the offsets that the product was made with.
void overwrite(const Product& product, const std::vector<std::int64_t>& ends) {
    if (const std::optional<GuardedMatrix>& offsets = product.arguments().offsets) {
        offsets->overwrite([&](auto, auto group) { return static_cast<double>(ends[group]); });
    }
}

using Offsets = DeviceTest<Cut>;

TEST_P(Offsets, AreReadWhenThePlanRuns) {
    const Recipe recipe = uneven(variant().axis, {});
    const Product product(device(), recipe);
    overwrite(product, {304, 304, 304, 304, 304, 304, 304});
    const Plan plan = product.plan();
    overwrite(product, recipe.groups.ends);
    plan.run();
    EXPECT_TRUE(product.is_right());
}

// The host cannot see a GPU's offsets without waiting for it.
TEST_P(Offsets, ThatAreBadAreRefusedOrLeadNowhereOutsideTheTensors) {
    const Product product(device(), uneven(variant().axis, {}));
    constexpr std::int64_t most = 0x7fff'ffff;
    const std::array<std::vector<std::int64_t>, 4> bad = {{{10, 20, 30, 40, 50, 60, 305},
                                                           {-5, 20, 30, 40, 50, 60, 70},
                                                           {300, 10, 300, 10, 300, 10, 300},
                                                           {most, -most - 1, most, 0, -1, 7, most}}};
    for (const std::vector<std::int64_t>& ends : bad) {
        SCOPED_TRACE(testing::PrintToString(ends));
        overwrite(product, ends);
        if (on_real_gpu()) {
            product.plan().run();
            EXPECT_TRUE(product.d().has_intact_guards(product.d().download()));
            EXPECT_TRUE(product.a().is_untouched());
            EXPECT_TRUE(product.b().is_untouched());
        } else {
            EXPECT_THAT([&] { product.plan().run(); }, is_refused_with("offsets"));
            EXPECT_TRUE(product.d().is_untouched());
        }
    }
}

TW_ON_A_SAMPLE_OF_DEVICES(Offsets, (std::vector<Cut>{{"m", Axis::m}, {"n", Axis::n}, {"k", Axis::k}}));

} // namespace
} // namespace tilework::test
