// A search finds what an exhaustive one in long double does, in the same order.
#include "distance/cases.hpp"

namespace tilework::test {
namespace {

using enum Metric;
using enum Data;
using enum Filtering::Kind;

/// The number of rows is odd, so that those of a bitmap do not start on a byte.
Recipe search(std::int64_t queries, std::int64_t neighbours, Recipe recipe = {}, std::int64_t rows = 701) {
    recipe.m = queries;
    recipe.n = rows;
    recipe.k = 24;
    recipe.neighbours = neighbours;
    recipe.distinct_rows = 37;
    return recipe;
}

std::vector<Case> searches() {
    using enum DType;
    // clang-format off
    return {
        {"k1", search(70, 1), quick("sm_90a")},
        {"repeated_k10", search(70, 10), quick("sm_90a")},
        {"k10", search(70, 10), full("gfx942")},
        {"k64", search(40, 64), full("sm_90a")},
        {"repeated_k65", search(40, 65), quick("sm_90a")},
        {"k300", search(33, 300), full("gfx942")},
        {"k1500", search(3, 1500, {}, 2003), full("sm_90a")},
        {"k1500_of_many_queries", search(70, 1500, {}, 5003)},
        {"k_above_n", search(40, 10, {}, 7), full("sm_90a")},
        {"large_k_above_n", search(40, 100, {}, 77), full("sm_90a")},
        {"k_above_n_of_products", search(3, 10, {.metric = inner_product}, 7)},
        {"no_rows", search(40, 10, {}, 0), quick("sm_90a")},
        {"no_queries", search(0, 10), quick("sm_90a")},
        {"one_row", search(1, 1, {}, 1), full("sm_90a")},
        {"empty_k", {.n = 300, .k = 0, .neighbours = 10}},
        {"long_k", {.type = f32, .data = one_huge, .m = 33, .k = 4099, .neighbours = 10}},
        {"one_query", search(1, 10), quick("sm_90a")},
        {"three_queries", search(3, 10), full("gfx942")},
        {"nine_queries", search(9, 10), full("sm_90a")},
        {"hundreds_of_queries", search(300, 10), full("sm_90a")},
        {"scan_1", search(2, 64, {.data = nearing, .kernel = "scan_1"}), full("sm_90a")},
        {"repeated_scan_8", search(11, 10, {.data = specials, .kernel = "scan_8"}), full("gfx942")},
        {"direct", search(70, 10, {.type = f32, .kernel = "direct"})},

        {"nearing", search(40, 10, {.data = nearing}), quick("sm_90a")},
        {"nearing_k100", search(40, 100, {.data = nearing}), full("gfx942")},
        {"ties", search(40, 10, {.data = ties}), quick("sm_90a")},
        {"ties_k300", search(33, 300, {.data = ties}), full("sm_90a")},
        {"ties_of_integers", search(70, 10, {.data = integers}), full("gfx1100")},
        {"all_equal", search(40, 10, {.data = all_equal}), full("gfx942")},
        {"all_equal_to_one_query", search(1, 65, {.data = all_equal}), full("sm_90a")},
        {"orthogonal", search(40, 10, {.metric = cosine, .data = orthogonal}), full("gfx1100")},
        {"orthogonal_k100", search(40, 100, {.metric = cosine, .type = f32, .data = orthogonal})},
        {"nan_rows", search(40, 10, {.data = specials}), quick("sm_90a")},
        {"nan_rows_found", search(40, 60, {.data = specials}, 61), full("sm_90a")},
        {"close", search(40, 10, {.data = near_duplicates}), full("gfx1100")},
        {"close_f32", search(70, 10, {.type = f32, .data = near_duplicates})},
        {"close_f64", search(70, 10, {.type = f64, .data = near_duplicates})},
        {"close_cosine", search(70, 10, {.metric = cosine, .type = f32, .data = near_duplicates}), full("sm_89")},
        {"close_cosine_of_few", search(5, 10, {.metric = cosine, .type = f32, .data = near_duplicates}), full("sm_89")},
        {"far", search(40, 10, {.data = far}), full("gfx942")},
        {"far_f32", search(70, 10, {.type = f32, .data = far})},
        {"far_k100", search(70, 100, {.type = f32, .data = far})},
        {"range", search(70, 10, {.type = f32, .data = range_ends})},
        {"subnormals", search(40, 10, {.data = subnormals}), full("gfx90a")},
        {"self", {.m = 139, .neighbours = 5, .y_is_x = true}, full("sm_90a")},
        {"u8_past_2_24", {.metric = sqeuclidean, .type = u8, .data = extremes, .k = 784, .neighbours = 100}},
        {"f64_distances", search(40, 10, {.wide = true}), full("sm_90a")},
        {"strided", search(40, 10, {.x = strided, .y = misaligned, .outputs = reversed}), full("sm_90a")},
        {"last_part_ends_inside_a_vector", search(531, 65, {.metric = inner_product, .x = column_major}, 67), full("gfx942")},

        {"bitset", search(40, 10, {.filter = {bitset}}), quick("sm_90a")},
        {"bitset_of_words", search(40, 100, {.filter = {bitset, 0.5, i32}}), full("sm_90a")},
        {"selective_bitset", search(40, 10, {.filter = {bitset, 0.01}}), full("gfx942")},
        {"none_kept", search(40, 10, {.filter = {bitset, 0}}), full("sm_90a")},
        {"bitmap", search(40, 10, {.filter = {bitmap}}), quick("sm_90a")},
        {"selective_bitmap", search(40, 10, {.filter = {bitmap, 0.015, i32}}), full("gfx1100")},
        {"bitmap_of_three_queries", search(3, 10, {.filter = {bitmap, 0.1}}), full("sm_90a")},
        {"bitmap_among_ties", search(40, 10, {.data = ties, .filter = {bitmap, 0.3}}), full("gfx942")},
        {"bitmap_rows", search(40, 100, {.filter = {bitmap_rows, 0.15}}), full("gfx942")},
        {"mask", search(40, 10, {.data = specials, .filter = {mask, 0.02}}), full("sm_90a")},
        {"mask_rows", search(40, 10, {.filter = {mask_rows}}), full("gfx1100")},
        {"mask_rows_k100", search(40, 100, {.filter = {mask_rows, 0.9}}), full("sm_90a")},
        {"cityblock", search(40, 10, {.metric = cityblock, .filter = {bitset}}), full("gfx1030")},
    };
    // clang-format on
}

using Search = CaseTest;

TEST_P(Search, IsExact) {
    expect_right(variant().recipe);
}

TW_ON_HARDWARE(Search, searches());
TW_ON_NAMED_EMULATORS(Search, searches());

/// Each metric takes two types, and each type some of the layouts.
std::vector<Case> every_metric() {
    std::vector<Case> cases;
    for (const Metric metric : metrics()) {
        for (int round = 0; round < 2; ++round) {
            const std::size_t turn = cases.size() + cases.size() / row_types.size();
            const DType type = row_types[turn % row_types.size()];
            const auto place = [&](std::size_t step) { return placements[turn * step % placements.size()]; };
            cases.push_back({std::string(name(metric)) + "_" + std::string(name(type)),
                             {.metric = metric,
                              .type = type,
                              .wide = round == 0,
                              .x = place(1),
                              .y = place(2),
                              .outputs = place(3)}});
        }
    }
    return cases;
}

using SearchByEveryMetric = CaseTest;

TEST_P(SearchByEveryMetric, IsExact) {
    Recipe recipe = variant().recipe;
    for (const Data data : {specials, integers}) {
        recipe.data = data;
        for (const Recipe& each :
             {search(40, 10, recipe, 301), search(3, 10, recipe), search(33, 70, recipe, 75)}) {
            expect_right(each);
        }
    }
}

TW_ON_HARDWARE(SearchByEveryMetric, every_metric());

} // namespace
} // namespace tilework::test
