// Every pair of input types, with its instruction, in a pairwise cover of layouts, shapes and scales.
#include "gemm/cases.hpp"

namespace tilework::test {
namespace {

using enum DType;

/// As ml_dtypes keeps 4-bit types. The other half of each byte is poison.
constexpr Placement one_per_byte{.step = 2};
constexpr Placement one_per_byte_by_columns{.column_major = true, .step = 2};
constexpr Shorthands with_bias{.bias = true};

/// Each takes an instruction of its own, or is widened, on some target.
std::vector<Case> instructions() {
    return {
        {"f64_nt", aligned({.input = f64, .b = by_columns})},
        {"f64_tn", ragged({.input = f64, .a = by_columns, .formula = "every_kind"})},
        {"tf32x3_nt", aligned({.input = f32, .b = by_columns, .precision = Precision::tf32x3})},
        {"tf32_tn", ragged({.input = f32, .a = by_columns, .precision = Precision::tf32})},
        {"i8_nt", aligned({.input = i8, .output = i32, .b = by_columns})},
        {"u8_i8_tn", ragged({.input = u8, .weights = i8, .output = i32, .a = by_columns})},
        {"e4m3_nt", aligned({.input = e4m3, .output = bf16, .b = by_columns})},
        {"e5m2_e4m3_tn", aligned({.input = e5m2, .weights = e4m3, .a = by_columns})},
        {"e4m3fnuz_e5m2fnuz_nn", ragged({.input = e4m3fnuz, .weights = e5m2fnuz})},
        {"e4m3_in_blocks_of_128_nt",
         aligned({.input = e4m3, .b = by_columns, .scale_a = per_block(128), .scale_b = per_square})},
        {"mx_e4m3_nt",
         aligned({.input = e4m3, .b = by_columns, .scale_a = microscaled, .scale_b = microscaled})},
        {"mx_e2m1_nt",
         aligned({.input = e2m1, .b = by_columns, .scale_a = microscaled, .scale_b = microscaled})},
        {"mx_e4m3_e2m1_tn", ragged({.input = e4m3,
                                    .weights = e2m1,
                                    .a = by_columns,
                                    .scale_a = microscaled,
                                    .scale_b = microscaled})},
        {"bf16_i4_in_groups_of_128_nt",
         aligned({.input = bf16, .weights = i4, .b = by_columns, .scale_b = per_block(128, bf16)})},
        {"f16_i8_nn", aligned({.input = f16, .weights = i8, .output = f32, .scale_b = by_vector})},
    };
}

using Instructions = CaseTest;

TEST_P(Instructions, AreTheTargetsBestAndRight) {
    expect_right();
    expect_right_in_other_shapes();
}

TW_ON_EVERY_DEVICE(Instructions, instructions());

std::vector<Case> pairs() {
    return {
        {"f64_to_f32_tt_split",
         with_shape(70, 99, 1100, {.input = f64, .output = f32, .a = by_columns, .b = by_columns}), "split3"},
        {"tf32x3_nn", ragged({.input = f32, .formula = "bias_relu", .precision = Precision::tf32x3})},
        {"tf32_tt", aligned({.input = f32, .a = by_columns, .b = by_columns, .precision = Precision::tf32})},
        {"i8_u8_tt", aligned({.input = i8, .weights = u8, .output = i32, .a = by_columns, .b = by_columns})},
        {"u8_with_i32_bias_nn",
         aligned({.input = u8, .output = i32, .operand_type = i32, .shorthands = with_bias})},
        {"i8_with_i32_bias_split",
         with_shape(70, 99, 1100, {.input = i8, .output = i32, .operand_type = i32, .shorthands = with_bias}),
         "split3"},
        {"e4m3_e5m2_tt", ragged({.input = e4m3, .weights = e5m2, .a = by_columns, .b = by_columns})},
        {"e5m2_misaligned",
         ragged(
             {.input = e5m2, .output = f16, .a = {.aligned_pitch = false, .offset = 1}, .b = {.step = -3}})},
        {"e4m3_e4m3fnuz_nt", aligned({.input = e4m3, .weights = e4m3fnuz, .b = by_columns})},
        {"e4m3_fast_nt", aligned({.input = e4m3, .b = by_columns, .fast_accumulation = true})},
        {"e2m1_unscaled_tt", ragged({.input = e2m1, .a = by_columns, .b = by_columns})},
        {"mx_e2m1_one_per_byte_e5m2_nn", aligned({.input = e2m1,
                                                  .weights = e5m2,
                                                  .a = one_per_byte,
                                                  .scale_a = microscaled,
                                                  .scale_b = microscaled})},
    };
}

using TypePairs = CaseTest;

TEST_P(TypePairs, AreRight) {
    expect_right();
    expect_right_in_other_shapes();
}

TW_ON_A_SAMPLE_OF_DEVICES(TypePairs, pairs());

std::vector<Case> narrow_weights() {
    return {
        {"f16_i4_in_groups_of_32_nn", ragged({.weights = i4, .output = f32, .scale_b = per_block(32, f16)})},
        {"bf16_i4_one_per_byte_in_groups_of_64_tt", ragged({.input = bf16,
                                                            .weights = i4,
                                                            .output = f32,
                                                            .a = by_columns,
                                                            .b = one_per_byte_by_columns,
                                                            .scale_b = per_block(64, f32, by_columns)})},
        {"f16_i4_unscaled_tn", aligned({.weights = i4, .output = f32, .a = by_columns})},
        {"i4_in_groups_of_256_f16_nt",
         aligned({.input = i4, .weights = f16, .b = by_columns, .scale_a = per_block(256, f16)})},
        {"bf16_i8_in_groups_of_64_nt", aligned({.input = bf16,
                                                .weights = i8,
                                                .b = by_columns,
                                                .formula = "bias_relu",
                                                .scale_b = per_block(64)})},
        {"u8_bf16_tn", ragged({.input = u8, .weights = bf16, .output = f32, .a = by_columns})},
        {"bf16_e4m3_in_squares_nt",
         ragged({.input = bf16, .weights = e4m3, .output = f32, .b = by_columns, .scale_b = per_square})},
        {"e5m2fnuz_f16_nn", aligned({.input = e5m2fnuz, .weights = f16, .scale_a = per_tensor})},
        {"bf16_mx_e2m1_nt",
         aligned({.input = bf16, .weights = e2m1, .b = by_columns, .scale_b = microscaled})},
        {"decoding_with_i4_split",
         with_shape(16, 320, 2048,
                    {.input = bf16, .weights = i4, .b = by_columns, .scale_b = per_block(128, bf16)}),
         "split3"},
    };
}

using NarrowWeights = CaseTest;

TEST_P(NarrowWeights, AreRightOnEitherSide) {
    expect_right();
    expect_right_in_other_shapes();
}

TW_ON_A_SAMPLE_OF_DEVICES(NarrowWeights, narrow_weights());

std::vector<Case> scales() {
    return {
        {"numbers",
         ragged({.input = e4m3, .scale_a = by_number, .scale_b = by_number, .scale_d = by_number})},
        {"tensors_to_e4m3", aligned({.input = e4m3,
                                     .output = e4m3,
                                     .b = by_columns,
                                     .shorthands = with_bias,
                                     .scale_a = per_tensor,
                                     .scale_b = per_tensor,
                                     .scale_d = per_tensor,
                                     .sinks = {.amax = true}})},
        // A square D leaves it to the argument's name which axis a vector runs along.
        {"vectors_on_a_square",
         with_shape(144, 144, 144,
                    {.input = e4m3, .formula = "bias_relu", .scale_a = by_vector, .scale_b = by_vector})},
        {"rows_and_columns_to_i8", ragged({.input = i8,
                                           .output = i8,
                                           .d = by_columns,
                                           .scale_a = per_line,
                                           .scale_b = per_line,
                                           .scale_d = by_vector})},
        {"ragged_squares_to_column_major", ragged({.input = e4m3,
                                                   .d = by_columns,
                                                   .scale_a = per_square,
                                                   .scale_b = per_block(128, f32, by_columns)})},
        {"blocks_of_unlike_depth", aligned({.input = e4m3fnuz,
                                            .b = by_columns,
                                            .scale_a = per_block(256, f64),
                                            .scale_b = per_block(64, f16)})},
        {"short_blocks_of_e4m3",
         aligned({.input = e4m3, .b = by_columns, .scale_a = per_block(32), .scale_b = per_block(32, bf16)})},
        {"short_blocks_of_u8", ragged({.input = u8, .weights = i8, .scale_b = per_block(32)})},
        {"blocks_and_columns_of_i8",
         ragged({.input = i8, .b = by_columns, .scale_a = per_block(128, bf16), .scale_b = per_line})},
        {"squares_of_one_block",
         with_shape(300, 260, 96, {.input = e4m3, .scale_a = per_square, .scale_b = per_square})},
        {"blocks_split",
         with_shape(70, 140, 1700,
                    {.input = e4m3, .b = by_columns, .scale_a = per_block(256), .scale_b = per_square}),
         "split3"},
    };
}

using Scales = CaseTest;

TEST_P(Scales, MultiplyTheirOwnElements) {
    expect_right();
    expect_right_in_other_shapes();
}

TW_ON_A_SAMPLE_OF_DEVICES(Scales, scales());

} // namespace
} // namespace tilework::test
