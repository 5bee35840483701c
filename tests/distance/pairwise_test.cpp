// Every metric, type and layout gives the right distances, also on the data that is worst for a product.
#include "distance/cases.hpp"

namespace tilework::test {
namespace {

using enum Metric;
using enum Data;
constexpr DType f16 = DType::f16;
constexpr DType bf16 = DType::bf16;
constexpr DType f32 = DType::f32;
constexpr DType f64 = DType::f64;
constexpr DType i8 = DType::i8;
constexpr DType u8 = DType::u8;

Case metric_case(Metric metric, DType type, std::size_t layout, const Emulation& emulation = {}) {
    const auto place = [&](std::size_t step) { return placements[layout * step % placements.size()]; };
    return {std::string(name(metric)) + "_" + std::string(name(type)),
            {.metric = metric, .type = type, .x = place(1), .y = place(2), .outputs = place(3)},
            emulation};
}

std::vector<Case> every_metric_and_type() {
    std::vector<Case> cases;
    for (const Metric metric : metrics()) {
        for (const DType type : row_types) {
            cases.push_back(metric_case(metric, type, cases.size()));
        }
    }
    return cases;
}

/// Each target takes the metrics that cancel in a type of its own and by rows, which gives `hard_cases` their
/// kernels. Types and layouts take turns among the rest, and metrics that can share a product get the same.
std::vector<Case> every_metric_and_target() {
    constexpr std::array<DType, representative_targets.size()> own_types = {f16, f32, f16, bf16,
                                                                            f32, u8,  f16, f64};
    std::vector<Case> cases;
    for (std::size_t target = 0; target < own_types.size(); ++target) {
        for (const Metric metric : metrics()) {
            const Metric peer = metric == russellrao_product           ? inner_product
                                : metric == jensenshannon_unnormalised ? jensenshannon
                                                                       : metric;
            const std::size_t turn = static_cast<std::size_t>(peer) + target;
            const bool is_quick = metric == sqeuclidean ? target % 6 == 0 : metric > cosine && turn % 16 == 5;
            const Emulation emulation{representative_targets[target], is_quick};
            if (metric <= cosine) {
                cases.push_back(metric_case(metric, own_types[target], 0, emulation));
            } else if (metric == correlation || metric == hellinger || metric == russellrao ||
                       peer == jensenshannon) {
                // The pass that changes their rows is another kernel for each type.
                cases.push_back(metric_case(metric, target % 4 == 2 ? f16 : f32, 0, emulation));
            } else {
                // Other layouts than rows cost a kernel that repacks, so a third of the cases have one.
                const std::size_t layout = (turn + target) % 3 == 0 ? turn : 0;
                cases.push_back(metric_case(metric, row_types[turn % row_types.size()], layout, emulation));
            }
        }
    }
    return cases;
}

using EveryMetric = CaseTest;

TEST_P(EveryMetric, MatchesItsFormula) {
    Recipe recipe = variant().recipe;
    for (const Data data : {specials, integers}) {
        recipe.data = data;
        expect_right(recipe);
        recipe.m = 33;
        recipe.n = 35;
    }
    if (on_emulator()) {
        return;
    }
    recipe.data = ordinary;
    recipe.distinct_rows = 7;
    for (const auto& [m, n, k] : std::to_array<std::array<int, 3>>({{1, 1, 1},
                                                                    {0, 5, 3},
                                                                    {5, 0, 3},
                                                                    {5, 7, 0},
                                                                    {1, 130, 65},
                                                                    {130, 1, 7},
                                                                    {261, 259, 33},
                                                                    {40, 35, 777}})) {
        recipe.m = m;
        recipe.n = n;
        recipe.k = k;
        expect_right(recipe);
    }
}

TW_ON_HARDWARE(EveryMetric, every_metric_and_type());
TW_ON_NAMED_EMULATORS(EveryMetric, every_metric_and_target());

Recipe deep(Recipe recipe, std::int64_t k = 4099) {
    recipe.m = 32;
    recipe.n = 33;
    recipe.k = k;
    return recipe;
}

Recipe self(Recipe recipe) {
    recipe.m = recipe.n;
    recipe.y_is_x = true;
    return recipe;
}

constexpr Placement one_row{.line_step = 0};
constexpr Placement one_column{.step = 0};

std::vector<Case> hard_cases() {
    // clang-format off
    return {
        {"one_pair", {.metric = sqeuclidean, .m = 1, .n = 1, .k = 1}, full("gfx1100")},
        {"empty_k", {.metric = sqeuclidean, .k = 0}, full("sm_90a")},
        {"no_rows", {.m = 0}, quick("sm_90a")},
        {"many_tiles", {.metric = sqeuclidean, .m = 270, .n = 300, .k = 77, .distinct_rows = 31}, quick("sm_90a")},
        {"by_columns", {.x = column_major, .y = column_major, .outputs = column_major}, full("sm_90a")},
        {"asymmetric_into_columns", {.metric = kl_divergence, .type = f32, .outputs = column_major}},
        {"misaligned", {.data = near_duplicates, .k = 45, .x = misaligned, .y = misaligned, .outputs = misaligned}, full("sm_90a")},
        {"strided", {.data = near_duplicates, .x = strided, .y = reversed, .outputs = strided}, full("gfx1100")},
        {"reversed", {.type = f32, .data = near_duplicates, .x = reversed, .outputs = reversed}},
        {"broadcast", {.x = one_row, .y = one_column}, full("gfx1100")},
        {"broadcast_cityblock", {.metric = cityblock, .type = f32, .x = one_column, .y = one_row}},

        {"repeated_close_f16", {.metric = sqeuclidean, .data = near_duplicates}, quick("sm_90a")},
        {"close_f16", {.metric = sqeuclidean, .data = near_duplicates}, quick("gfx1100")},
        {"close_bf16", {.type = bf16, .data = near_duplicates}, full("gfx942")},
        {"close_f32", {.type = f32, .data = near_duplicates}, full("sm_89")},
        {"close_f32_in_f32", {.type = f32, .data = near_duplicates, .precision = Precision::f32}, full("gfx950")},
        {"close_f64", {.type = f64, .data = near_duplicates, .n = 170}, full("gfx1201")},
        {"close_u8", {.type = u8, .data = near_duplicates}, full("gfx1030")},
        {"close_cosine_f16", {.metric = cosine, .data = near_duplicates}, full("sm_90a")},
        {"close_cosine_f32", {.metric = cosine, .type = f32, .data = near_duplicates}, full("sm_89")},
        {"close_cosine_f64", {.metric = cosine, .type = f64, .data = near_duplicates, .n = 170}, full("gfx1201")},
        {"close_correlation", {.metric = correlation, .type = f32, .data = near_duplicates}, full("sm_90a")},
        {"self_f16", self({.metric = sqeuclidean}), quick("sm_90a")},
        {"self_f32", self({.type = f32, .data = specials}), full("sm_89")},
        {"self_cosine", self({.metric = cosine, .type = bf16}), full("gfx942")},
        {"self_correlation", self({.metric = correlation, .type = f32}), full("gfx950")},
        {"self_jensenshannon", self({.metric = jensenshannon, .type = f32})},

        {"far_f16", {.data = far}, full("gfx90a")},
        {"far_f32", {.type = f32, .data = far}, full("sm_89")},
        {"far_f64", {.metric = sqeuclidean, .type = f64, .data = far}, full("gfx1201")},
        {"far_cosine", {.metric = cosine, .data = far}, full("gfx1100")},
        {"far_correlation", {.metric = correlation, .type = f32, .data = far}, full("sm_89")},
        {"far_correlation_f64", {.metric = correlation, .type = f64, .data = far}, full("sm_89")},
        {"range_bf16", {.type = bf16, .data = range_ends}, full("gfx942")},
        {"range_f32", {.type = f32, .data = range_ends}, full("sm_89")},
        {"range_f64", {.type = f64, .data = range_ends}, full("gfx1201")},
        {"range_cosine", {.metric = cosine, .type = f32, .data = range_ends}, full("gfx950")},
        {"range_cosine_f64", {.metric = cosine, .type = f64, .data = range_ends}, full("gfx1201")},
        {"subnormals", {.data = subnormals}, full("gfx90a")},
        {"subnormals_cosine", {.metric = cosine, .data = subnormals}, full("gfx90a")},

        {"long_constant_f16", deep({.data = constant_rows}), full("sm_90a")},
        {"long_constant_f32", deep({.metric = sqeuclidean, .type = f32, .data = constant_rows})},
        {"long_constant_f64", deep({.type = f64, .data = constant_rows})},
        {"longer_constant", deep({.metric = sqeuclidean, .type = f32, .data = constant_rows}, 70'001)},
        {"long_one_huge_f16", deep({.metric = sqeuclidean, .data = one_huge}), full("sm_90a")},
        {"long_one_huge_bf16", deep({.type = bf16, .data = one_huge}), full("gfx942")},
        {"long_one_huge_f32", deep({.type = f32, .data = one_huge})},
        {"long_one_huge_cosine", deep({.metric = cosine, .type = f32, .data = one_huge})},
        {"long_close", deep({.type = f32, .data = near_duplicates})},
        {"u8_past_2_24", deep({.metric = sqeuclidean, .type = u8, .data = extremes}, 701), full("gfx1030")},
        {"i8_past_2_24", deep({.metric = inner_product, .type = i8, .data = extremes}, 2101)},
        {"u8_past_2_31", {.metric = sqeuclidean, .type = u8, .data = extremes, .m = 3, .n = 4, .k = 34'001}, full("sm_89")},
        {"u8_product_past_2_32", deep({.metric = inner_product, .type = u8, .data = extremes}, 70'001)},
        {"i8_past_2_32", deep({.metric = sqeuclidean, .type = i8, .data = extremes}, 70'001)},

        {"minkowski_half", {.metric = minkowski, .p = 0.5}, full("sm_90a")},
        {"minkowski_40", {.metric = minkowski, .type = u8, .m = 33, .p = 40}, full("gfx942")},
        {"minkowski_40_f32", {.metric = minkowski, .type = f32, .data = specials, .p = 40}},
        {"product_in_f32", {.metric = inner_product, .type = f32, .precision = Precision::f32}},
        {"direct", {.type = f32, .data = near_duplicates, .kernel = "direct"}, full("sm_89")},
        {"direct_cosine", {.metric = cosine, .data = specials, .kernel = "direct"}, full("sm_89")},
        {"repeated_split_k", {.data = near_duplicates, .m = 40, .k = 1100, .kernel = "split4"}, full("sm_90a")},
        {"split_k_cityblock", {.metric = cityblock, .type = f32, .data = specials, .k = 1100, .kernel = "split4"}},
        // Its parts of K must not be added.
        {"long_chebyshev", {.metric = chebyshev, .type = f32, .data = specials, .k = 1100}},
        // It is large enough that the direct kernel, whose name has the word too, is not the cheaper.
        {"fragment_loop", {.metric = cosine, .data = near_duplicates, .m = 1000, .n = 1000, .k = 128, .kernel = "fragment"}},
    };
    // clang-format on
}

using Pairwise = CaseTest;

TEST_P(Pairwise, IsWithinItsBound) {
    expect_right(variant().recipe);
}

TW_ON_HARDWARE(Pairwise, hard_cases());
TW_ON_NAMED_EMULATORS(Pairwise, hard_cases());

} // namespace
} // namespace tilework::test
