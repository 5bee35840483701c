// Batches with NumPy's broadcasting, in any strides.
#include "gemm/cases.hpp"
#include "tilework/emulator.hpp"

namespace tilework::test {
namespace {

using enum DType;

Recipe small(const Recipe& recipe) {
    return with_shape(72, 88, 104, recipe);
}

std::vector<Case> batches() {
    constexpr Placement apart{.batch_padding = 16};
    constexpr Placement odd{.batch_padding = 3};
    constexpr Placement reversed{.batch_step = -1};
    constexpr Placement heads{.interleaved = true};
    return {
        {"dense", small({.formula = "every_kind", .a_batch = {5}, .b_batch = {5}, .operand_batch = {5}})},
        {"one_a", small({.formula = "every_kind", .b_batch = {5}})},
        {"one_b_with_a_bias_for_each", small({.formula = "bias_relu", .a_batch = {5}, .operand_batch = {5}})},
        {"three_axes_that_do_not_fold", small({.a = apart,
                                               .b = apart,
                                               .d = apart,
                                               .formula = "every_kind",
                                               .a_batch = {2, 1, 3},
                                               .b_batch = {4, 1},
                                               .operand_batch = {2, 4, 1}})},
        {"odd_strides", small({.a = odd,
                               .b = odd,
                               .d = odd,
                               .operands = odd,
                               .formula = "every_kind",
                               .a_batch = {3},
                               .b_batch = {3},
                               .operand_batch = {3}})},
        {"negative_strides", small({.a = reversed,
                                    .d = reversed,
                                    .operands = reversed,
                                    .formula = "every_kind",
                                    .a_batch = {3},
                                    .b_batch = {3},
                                    .operand_batch = {3}})},
        {"interleaved_heads", small({.input = bf16,
                                     .a = heads,
                                     .b = {.column_major = true, .interleaved = true},
                                     .d = heads,
                                     .a_batch = {2, 3},
                                     .b_batch = {2, 3}})},
        {"ragged_tf32x3_to_column_major", ragged({.input = f32,
                                                  .a = by_columns,
                                                  .d = by_columns,
                                                  .precision = Precision::tf32x3,
                                                  .a_batch = {2},
                                                  .b_batch = {2}})},
        {"split",
         with_shape(40, 50, 1100,
                    {.formula = "every_kind", .a_batch = {3}, .b_batch = {3}, .operand_batch = {3}}),
         "split3"},
        {"scales_for_each",
         small({.input = i8, .scale_a = per_line, .scale_b = per_tensor, .a_batch = {3}, .b_batch = {3}})},
        {"block_scales_for_each", with_shape(72, 136, 272,
                                             {.input = e4m3,
                                              .b = by_columns,
                                              .scale_a = per_block(128),
                                              .scale_b = per_square,
                                              .a_batch = {2, 1},
                                              .b_batch = {3}})},
        {"no_k", with_shape(7, 9, 0, {.formula = "every_kind", .b_batch = {3}, .operand_batch = {3}}), ""},
        {"no_matrices", small({.a_batch = {2, 0}, .b_batch = {2, 1}}), ""},
    };
}

using Batches = CaseTest;

TEST_P(Batches, MultiplyEachMatrixByItsOwn) {
    expect_right();
    if (on_cpu()) {
        expect_right_in_other_shapes();
    }
}

TW_ON_A_SAMPLE_OF_DEVICES(Batches, batches());

using BatchShapes = DeviceTest<>;

TEST_P(BatchShapes, AVectorServesEveryMatrixOnEitherSide) {
    constexpr std::int64_t size = 24;
    const GuardedMatrix matrices(device(), f16, size, size,
                                 [](auto row, auto column) { return row + 2 * column; }, {}, {3});
    const GuardedMatrix picker(device(), f16, 1, size, [](auto, auto inner) { return inner == 5 ? 1 : 0; });
    const GuardedMatrix d(device(), f16, 3, size);
    gemm(matrices.tensor(), picker.vector(), d.tensor());
    EXPECT_TRUE(d.holds([](auto matrix, auto row) { return matrix * size + row + 10; }));
    gemm(picker.vector(), matrices.tensor(), d.tensor());
    EXPECT_TRUE(d.holds([](auto matrix, auto column) { return matrix * size + 5 + 2 * column; }));
}

// As a batch, each matrix of 4 rows would take a tile of its own.
TEST_P(BatchShapes, RowsThatShareBRunAsOneProduct) {
    const Product flat(device(), {.m = 128, .n = 88, .k = 104});
    const Product batch(device(), {.m = 4, .n = 88, .k = 104, .a_batch = {2, 16}, .b_batch = {1, 1}});
    EXPECT_EQ(to_string(batch.plan()), to_string(flat.plan()));
    const auto instructions = [](const Product& product) {
        return emulator::observe([&] { EXPECT_TRUE(product.runs_right()); }).instructions;
    };
    EXPECT_EQ(instructions(batch), instructions(flat));
}

// On a real GPU these are more than a grid's second or third axis can count.
TEST_P(BatchShapes, ManyTinyMatricesAreAllWritten) {
    const std::int64_t count = on_emulator() ? 70 : 70'000;
    EXPECT_TRUE(
        Product(device(), {.m = 2, .n = 3, .k = 8, .a_batch = {count}, .b_batch = {count}}).runs_right());
}

TW_ON_A_SAMPLE_OF_DEVICES(BatchShapes, std::vector{Plain{}});

} // namespace
} // namespace tilework::test
