// The outputs besides D, and gated pairs of columns.
#include "gemm/cases.hpp"
#include "support/numbers.hpp"

namespace tilework::test {
namespace {

using enum DType;

constexpr Sinks reductions{.amax = true, .row_sums = true, .column_sums = true};
constexpr Sinks every_sink{.preactivation = Placement{}, .amax = true, .row_sums = true, .column_sums = true};
constexpr Shorthands bias_relu{.bias = true, .activation = Activation::relu};

std::vector<Case> sinks() {
    return {
        {"preactivation_of_gelu",
         aligned({.input = bf16,
                  .b = by_columns,
                  .shorthands = Shorthands{.bias = true, .activation = Activation::gelu},
                  .sinks = {.preactivation = Placement{}}})},
        {"preactivation_in_the_other_order",
         ragged({.shorthands = Shorthands{.alpha = 0.5, .beta = -2, .activation = Activation::relu},
                 .sinks = {.preactivation = Placement{.column_major = true, .offset = 1}}})},
        {"reductions_before_scale_d",
         aligned(
             {.input = e4m3, .output = e5m2, .b = by_columns, .scale_d = per_tensor, .sinks = reductions})},
        {"row_sums_of_a_formula",
         ragged({.formula = "every_kind", .sinks = {.row_sums = true, .type = f64}})},
        {"all_of_a_column_major_output",
         ragged({.d = by_columns, .shorthands = bias_relu, .sinks = every_sink})},
        {"all_with_k_split", with_shape(141, 99, 1100, {.shorthands = bias_relu, .sinks = every_sink}),
         "split3"},
        {"all_with_no_k", with_shape(141, 99, 0, {.shorthands = bias_relu, .sinks = every_sink}), ""},
        {"all_with_no_rows", with_shape(0, 99, 40, {.shorthands = bias_relu, .sinks = every_sink}), ""},
        {"all_in_a_batch",
         with_shape(70, 99, 40,
                    {.shorthands = bias_relu, .sinks = every_sink, .a_batch = {2, 3}, .b_batch = {3}})},
        {"sums_of_each_matrix_that_shares_b", with_shape(24, 99, 40, {.sinks = reductions, .a_batch = {5}})},
        {"column_sums_across_a_batch",
         with_shape(70, 99, 40,
                    {.a = {.batch_padding = 16},
                     .sinks = {.amax = true, .column_sums = true, .across_batch = true},
                     .a_batch = {2, 3},
                     .b_batch = {2, 1}})},
        {"reductions_in_f64",
         ragged({.input = f64, .sinks = {.amax = true, .row_sums = true, .column_sums = true, .type = f64}})},
    };
}

using FurtherOutputs = CaseTest;

TEST_P(FurtherOutputs, AreRightBesideD) {
    expect_right();
}

TW_ON_A_SAMPLE_OF_DEVICES(FurtherOutputs, sinks());

class Reductions : public DeviceTest<> {
protected:
    static constexpr std::int64_t m = 131;
    static constexpr std::int64_t n = 77;
    static constexpr std::int64_t k = 600;

    /// Reduces `acc - 1000`, which is larger in magnitude where the product is 0 than anywhere in D.
    void expect_reduced(const Fill& a_value, double largest, const Fill& row_sum, double column_sum) const {
        const GuardedMatrix a(device(), f16, m, k, a_value);
        const GuardedMatrix b(device(), f16, k, n, all(1));
        const GuardedMatrix d(device(), f16, m, n);
        for (const char* kernel : {"split1", "split2"}) {
            SCOPED_TRACE(kernel);
            // What the outputs hold beforehand is larger still, and must not count.
            const GuardedMatrix amax(device(), f32, 1, 1, all(1e9));
            const GuardedMatrix row_sums(device(), f32, 1, m, all(1e9), {.step = 2});
            const GuardedMatrix column_sums(device(), f32, 1, n, all(1e9), {.step = -1});
            checked_gemm(a, b, d,
                         {.epilogue = acc - 1000,
                          .amax = amax.scalar(),
                          .row_sums = row_sums.vector(),
                          .column_sums = column_sums.vector(),
                          .kernel = gpu_kernel(kernel)});
            EXPECT_TRUE(amax.holds(all(largest))) << "in amax";
            EXPECT_TRUE(row_sums.holds(row_sum)) << "in row_sums";
            EXPECT_TRUE(column_sums.holds(all(column_sum))) << "in column_sums";
        }
    }
};

TEST_P(Reductions, LeaveOutWhatEdgeTilesHoldBeyondD) {
    expect_reduced(all(1), 400, all(-400 * n), -400 * m);
}

TEST_P(Reductions, PassNanOn) {
    for (const std::int64_t spoilt : {std::int64_t{0}, m - 1}) {
        expect_reduced([&](auto row, auto) { return row == spoilt ? not_a_number : 1; }, not_a_number,
                       [&](auto, auto row) { return row == spoilt ? not_a_number : -400 * n; }, not_a_number);
    }
}

TEST_P(Reductions, GiveTheSameBitsOnEveryRun) {
    const std::int64_t size = on_emulator() ? 300 : 2000;
    const Product product(small_device(),
                          {.m = size, .n = size, .k = 40, .data = Data::reals, .sinks = reductions});
    const Plan plan = product.plan();
    const std::vector<GuardedMatrix::Image> first = product.outputs_of(plan);
    ASSERT_TRUE(product.is_right());
    EXPECT_TRUE(product.repeats(plan, first));
}

TW_ON_A_SAMPLE_OF_DEVICES(Reductions, std::vector{Plain{}});

std::vector<Case> gated() {
    constexpr Shorthands swiglu{.activation = Activation::silu};
    constexpr Shorthands geglu{.bias = true, .activation = Activation::gelu_tanh};
    return {
        {"swiglu_nt", aligned({.input = bf16, .b = by_columns, .shorthands = swiglu, .gated = true})},
        {"geglu_nn", aligned({.shorthands = geglu, .gated = true})},
        {"odd_halves_nt", ragged({.output = f32, .b = by_columns, .shorthands = bias_relu, .gated = true})},
        // B's rows start and end on 16 bytes, but its second half does not.
        {"unaligned_half_tn_with_c",
         with_shape(136, 100, 72,
                    {.a = by_columns,
                     .shorthands = Shorthands{.alpha = 0.5, .beta = 2, .activation = Activation::relu},
                     .gated = true})},
        {"every_sink_of_a_column_major_output",
         with_shape(141, 99, 40,
                    {.d = by_columns, .shorthands = bias_relu, .gated = true, .sinks = every_sink})},
        {"scaled_e4m3", aligned({.input = e4m3,
                                 .b = by_columns,
                                 .shorthands = swiglu,
                                 .scale_a = by_vector,
                                 .scale_b = by_vector,
                                 .scale_d = by_vector,
                                 .gated = true,
                                 .sinks = {.preactivation = Placement{}}})},
        // The second half starts inside a square of scales.
        {"squares_across_the_halves", ragged({.input = e4m3,
                                              .b = by_columns,
                                              .shorthands = bias_relu,
                                              .scale_a = per_block(128),
                                              .scale_b = per_square,
                                              .gated = true})},
        {"unaligned_halves_of_i4_nn", with_shape(141, 202, 333,
                                                 {.weights = i4,
                                                  .output = f32,
                                                  .shorthands = bias_relu,
                                                  .scale_b = per_block(64, f16),
                                                  .gated = true})},
        {"odd_halves_of_i4_nt", with_shape(19, 31, 256,
                                           {.weights = i4,
                                            .output = f32,
                                            .b = by_columns,
                                            .shorthands = bias_relu,
                                            .scale_b = per_block(128, f16),
                                            .gated = true})},
        {"every_sink_of_e4m3_weights", with_shape(21, 256, 300,
                                                  {.input = bf16,
                                                   .weights = e4m3,
                                                   .output = f32,
                                                   .b = by_columns,
                                                   .shorthands = bias_relu,
                                                   .scale_b = per_square,
                                                   .gated = true,
                                                   .sinks = every_sink})},
        {"mx_in_a_batch", with_shape(40, 72, 96,
                                     {.input = e4m3,
                                      .b = by_columns,
                                      .shorthands = bias_relu,
                                      .scale_a = microscaled,
                                      .scale_b = microscaled,
                                      .gated = true,
                                      .a_batch = {2},
                                      .b_batch = {2}})},
        {"deep_and_in_a_batch",
         with_shape(5, 72, 2100, {.output = f32, .shorthands = bias_relu, .gated = true, .b_batch = {2}}),
         ""},
        {"no_k", with_shape(70, 99, 0, {.shorthands = bias_relu, .gated = true}), ""},
    };
}

using Gated = CaseTest;

TEST_P(Gated, ColumnsArePairedAcrossTheHalves) {
    expect_right();
    // Odd halves would meet inside a byte, which is refused.
    if (variant().recipe.weights != i4) {
        expect_right_in_other_shapes();
    }
}

TW_ON_A_SAMPLE_OF_DEVICES(Gated, gated());

} // namespace
} // namespace tilework::test
