// Any size, layout, stride and alignment gives the right product.
#include <array>
#include <random>

#include "gemm/product.hpp"
#include "support/device_test.hpp"

namespace tilework::test {
namespace {

/// Half are next to a multiple of a tile, a vector or an instruction, or empty; the rest are anywhere.
std::int64_t random_extent(std::mt19937& random) {
    constexpr std::array edges = {0, 1, 1, 2, 7, 8, 13, 16, 17, 63, 64, 65, 100, 127, 128, 129, 256, 257};
    return random() % 2 == 0 ? edges[random() % edges.size()] : 1 + static_cast<std::int64_t>(random() % 300);
}

Recipe random_shape(std::mt19937& random, DType input) {
    return {.m = random_extent(random),
            .n = random_extent(random),
            .k = random_extent(random),
            .input = input,
            .seed = static_cast<unsigned>(random())};
}

Placement random_placement(std::mt19937& random) {
    constexpr std::array steps = {1, 1, 1, 2, -1, -3};
    return {.column_major = random() % 2 == 0,
            .aligned_pitch = random() % 2 == 0,
            .padding = static_cast<int>(random() % 3),
            .offset = static_cast<int>(random() % 5),
            .step = steps[random() % steps.size()],
            .line_step = random() % 4 == 0 ? -1 : 1};
}

using Layouts = DeviceTest<Layout>;

TEST_P(Layouts, OneTileIsExact) {
    for (const DType input : input_types(DType::f16)) {
        const Recipe recipe{.m = 64, .n = 64, .k = 64, .input = input, .a = variant().a, .b = variant().b};
        EXPECT_TRUE(Product(device(), recipe).runs_right());
    }
}

TEST_P(Layouts, RandomShapesAreExactOnIntegers) {
    // The emulator is slow, so each layout draws shapes of its own, and fewer.
    std::seed_seq seed(variant().name.begin(), variant().name.end());
    std::mt19937 random(seed);
    for (const DType input : input_types(DType::f16)) {
        for (int round = 0; round < (on_emulator() ? 14 : 40); ++round) {
            Recipe recipe = random_shape(random, input);
            recipe.a = variant().a;
            recipe.b = variant().b;
            ASSERT_TRUE(Product(device(), recipe).runs_right());
        }
    }
}

TEST_P(Layouts, DeepSumsOfRealsStayWithinTheBound) {
    for (const DType input : input_types(DType::bf16)) {
        for (const DType output : {input, DType::f32}) {
            const Recipe recipe{.m = 70,
                                .n = 100,
                                .k = on_emulator() ? 700 : 1500,
                                .input = input,
                                .output = output,
                                .a = variant().a,
                                .b = variant().b,
                                .data = Data::reals};
            EXPECT_TRUE(Product(device(), recipe).runs_right());
        }
    }
}

TW_ON_EVERY_DEVICE(Layouts, layouts());

struct View {
    std::string name;
    Placement placement;
};

std::vector<View> writable_views() {
    return {{"column_major", {.column_major = true}},
            {"dense_odd_pitch", {.aligned_pitch = false}},
            {"padded", {.padding = 24}},
            {"misaligned", {.offset = 3}},
            {"misaligned_column_major", {.column_major = true, .padding = 1, .offset = 1}},
            {"every_third_element", {.step = 3}},
            {"rows_reversed", {.line_step = -1}},
            {"both_reversed", {.step = -1, .line_step = -1}}};
}

std::vector<View> readable_views() {
    std::vector<View> views = writable_views();
    views.push_back({"one_row_repeated", {.line_step = 0}});
    views.push_back({"one_column_repeated", {.column_major = true, .line_step = 0}});
    views.push_back({"one_element_repeated", {.step = 0, .line_step = 0}});
    return views;
}

using InputViews = DeviceTest<View>;

TEST_P(InputViews, ServeAsEitherFactor) {
    for (const DType input : input_types(DType::f16)) {
        const Placement& view = variant().placement;
        EXPECT_TRUE(Product(device(), {.m = 131, .n = 77, .k = 93, .input = input, .a = view}).runs_right());
        EXPECT_TRUE(Product(device(), {.m = 131, .n = 77, .k = 93, .input = input, .b = view}).runs_right());
    }
}

TW_ON_EVERY_DEVICE(InputViews, readable_views());

using OutputViews = DeviceTest<View>;

TEST_P(OutputViews, AreWrittenAndTheirGapsAreNot) {
    for (const DType input : input_types(DType::bf16)) {
        for (const DType output : {input, DType::f32}) {
            const Recipe recipe{.m = 131,
                                .n = 77,
                                .k = 40,
                                .input = input,
                                .output = output,
                                .d = variant().placement,
                                .formula = "every_kind"};
            EXPECT_TRUE(Product(device(), recipe).runs_right());
        }
    }
}

TW_ON_EVERY_DEVICE(OutputViews, writable_views());

using Shapes = DeviceTest<>;

// A store of 16 bytes at a time would spill into the rest of the pitch.
TEST_P(Shapes, RowsThatEndInsideSixteenBytesLeaveTheRestAlone) {
    for (const DType input : input_types(DType::f16)) {
        for (const DType output : {input, DType::f32}) {
            for (const std::int64_t n : {9, 10, 11, 12, 13, 14, 15, 100}) {
                ASSERT_TRUE(Product(device(), {.m = 50, .n = n, .k = 32, .input = input, .output = output})
                                .runs_right());
            }
        }
    }
}

TEST_P(Shapes, EveryMixOfEmptySingleAndLongerAxesWorks) {
    for (const DType input : input_types(DType::f16)) {
        for (const std::int64_t m : {0, 1, 37}) {
            for (const std::int64_t n : {0, 1, 37}) {
                for (const std::int64_t k : {0, 1, 37}) {
                    const Recipe recipe{.m = m, .n = n, .k = k, .input = input, .formula = "bias_relu"};
                    ASSERT_TRUE(Product(device(), recipe).runs_right());
                }
            }
        }
    }
}

TEST_P(Shapes, SkinnyProductsAreExact) {
    for (const DType input : input_types(DType::bf16)) {
        const Placement weights{.column_major = true};
        for (const std::int64_t m : {1, 5, 16}) {
            EXPECT_TRUE(
                Product(device(),
                        {.m = m, .n = on_emulator() ? 300 : 1100, .k = 700, .input = input, .b = weights})
                    .runs_right());
        }
        const std::int64_t many = on_emulator() ? 7000 : 70000;
        EXPECT_TRUE(Product(device(), {.m = many, .n = 3, .k = 9, .input = input}).runs_right());
        EXPECT_TRUE(Product(device(), {.m = 3, .n = many, .k = 9, .input = input}).runs_right());
    }
}

TEST_P(Shapes, RandomStridesAndOffsetsAreExact) {
    std::mt19937 random(3); // NOLINT(bugprone-random-generator-seed): a failure must repeat.
    for (const DType input : input_types(DType::f16)) {
        for (int round = 0; round < (on_cpu() ? 60 : 12); ++round) {
            Recipe recipe = random_shape(random, input);
            recipe.formula = "every_kind";
            for (Placement* placement : {&recipe.a, &recipe.b, &recipe.d, &recipe.operands}) {
                *placement = random_placement(random);
            }
            ASSERT_TRUE(Product(device(), recipe).runs_right());
        }
    }
}

TW_ON_EVERY_DEVICE(Shapes, std::vector{Plain{}});

} // namespace
} // namespace tilework::test
