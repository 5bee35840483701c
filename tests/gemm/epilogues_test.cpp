// Epilogues: the pool of formulas, every form of operand, the shorthands, and each function's accuracy.
#include <algorithm>
#include <array>
#include <cmath>

#include "gemm/product.hpp"
#include "support/accuracy.hpp"
#include "support/device_test.hpp"
#include "support/numbers.hpp"

namespace tilework::test {
namespace {

using Formulas = DeviceTest<Formula>;

TEST_P(Formulas, AreRoundedOnceToTheInputType) {
    for (const DType input : input_types(DType::bf16)) {
        const Recipe recipe{.m = 150,
                            .n = 200,
                            .k = 72,
                            .input = input,
                            .b = {.column_major = true},
                            .formula = variant().name,
                            .data = Data::reals};
        EXPECT_TRUE(Product(device(), recipe).runs_right());
    }
}

TEST_P(Formulas, KeepTheirAccuracyInF32WithMisalignedOperands) {
    for (const DType input : input_types(DType::f16)) {
        const Recipe recipe{.m = 99,
                            .n = 141,
                            .k = 24,
                            .input = input,
                            .output = DType::f32,
                            .operand_type = DType::f32,
                            .operands = {.aligned_pitch = false, .offset = 1},
                            .formula = variant().name,
                            .data = Data::reals};
        EXPECT_TRUE(Product(device(), recipe).runs_right());
    }
}

TW_ON_A_SAMPLE_OF_DEVICES(Formulas, formulas());

struct OperandView {
    std::string name;
    Placement placement;
};

std::vector<OperandView> operand_views() {
    return {{"aligned", {}},
            {"misaligned", {.aligned_pitch = false, .offset = 1}},
            {"transposed", {.column_major = true}},
            {"reversed", {.step = -1, .line_step = -1}}};
}

using OperandViews = DeviceTest<OperandView>;

TEST_P(OperandViews, OfEveryKindAndTypeAreRead) {
    for (const DType input : input_types(DType::f16)) {
        for (const DType operand_type : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
            const Recipe recipe{.m = 141,
                                .n = 99,
                                .k = 24,
                                .input = input,
                                .operand_type = operand_type,
                                .operands = variant().placement,
                                .formula = "every_kind"};
            EXPECT_TRUE(Product(device(), recipe).runs_right());
        }
    }
}

TW_ON_EVERY_DEVICE(OperandViews, operand_views());

double pattern(std::int64_t row, std::int64_t column) {
    return static_cast<double>((row * 7 + column * 3) % 23 - 11);
}

using Epilogues = DeviceTest<>;

TEST_P(Epilogues, ShorthandsScaleAddAndThenActivate) {
    for (const DType type : input_types(DType::f16)) {
        const GuardedMatrix a(device(), type, 70, 8, all(1));
        const GuardedMatrix b(device(), type, 8, 90, all(1));
        const GuardedMatrix c(device(), type, 70, 90, pattern);
        const GuardedMatrix bias(device(), type, 1, 90, pattern);
        const GuardedMatrix d(device(), type, 70, 90);
        checked_gemm(a, b, d,
                     {.alpha = 0.5,
                      .beta = -2,
                      .c = c.tensor(),
                      .bias = bias.vector(),
                      .activation = Activation::relu});
        EXPECT_TRUE(d.holds([](auto row, auto column) {
            return std::max(0.0, 4 - 2 * pattern(row, column) + pattern(0, column));
        }));
    }
}

// The deeper K spans several cache blocks and splits, none of which may park a partial sum in D.
TEST_P(Epilogues, TheOutputMayBeAnOperand) {
    for (const DType type : input_types(DType::bf16)) {
        for (const int k : {16, on_emulator() ? 600 : 3000}) {
            for (const Placement& placement : {Placement{}, Placement{.column_major = true, .offset = 1}}) {
                const GuardedMatrix a(device(), type, 150, k, all(1));
                const GuardedMatrix b(device(), type, k, 170, all(1));
                const GuardedMatrix d(device(), type, 150, 170, pattern, placement);
                checked_gemm(a, b, d, {.epilogue = acc - k + 2 * Expression(d.tensor())});
                EXPECT_TRUE(d.holds([](auto row, auto column) { return 2 * pattern(row, column); }));
            }
        }
    }
}

TEST_P(Epilogues, NeedNotUseTheAccumulator) {
    const GuardedMatrix a(device(), DType::f16, 40, 8, all(not_a_number));
    const GuardedMatrix b(device(), DType::f16, 8, 50, all(1));
    const GuardedMatrix c(device(), DType::f16, 40, 50, pattern);
    const GuardedMatrix d(device(), DType::f16, 40, 50);
    checked_gemm(a, b, d, {.epilogue = c.tensor()});
    EXPECT_TRUE(d.holds(pattern));
    checked_gemm(a, b, d, {.epilogue = 7});
    EXPECT_TRUE(d.holds(all(7)));
}

TEST_P(Epilogues, MinAndMaxPassNanOnFromEitherSide) {
    constexpr std::array values = {-infinity, -1.0, 0.0, 2.0, infinity, not_a_number};
    constexpr std::int64_t size = values.size();
    const GuardedMatrix a(device(), DType::f16, size, 1, [&](auto row, auto) { return values[row]; });
    const GuardedMatrix b(device(), DType::f16, 1, size, all(1));
    const GuardedMatrix y(device(), DType::f16, 1, size, [&](auto, auto column) { return values[column]; });
    const GuardedMatrix d(device(), DType::f16, size, size);
    const auto is_unordered = [&](auto i, auto j) { return std::isunordered(values[i], values[j]); };

    checked_gemm(a, b, d, {.epilogue = tilework::min(acc, y.vector())});
    EXPECT_TRUE(
        d.holds([&](auto i, auto j) { return is_unordered(i, j) ? not_a_number : values[std::min(i, j)]; }));
    checked_gemm(a, b, d, {.epilogue = tilework::max(acc, y.vector())});
    EXPECT_TRUE(
        d.holds([&](auto i, auto j) { return is_unordered(i, j) ? not_a_number : values[std::max(i, j)]; }));
}

TEST_P(Epilogues, ResultsRoundToNearestEvenThroughOverflowAndUnderflow) {
    constexpr int size = 128;
    for (const DType type : {DType::f16, DType::bf16}) {
        // The midpoints between the type's neighbours, over its whole range; f32 holds each exactly.
        const Fill midpoint = [&](std::int64_t row, std::int64_t column) {
            const std::int64_t last = static_cast<std::int64_t>(encode(type, infinity)) - 1;
            const double below = decode(type, (row * size + column) * last / (size * size - 1));
            return (below + spacing(type, below) / 2) * (row % 2 == 0 ? 1 : -1);
        };
        const GuardedMatrix a(device(), type, size, 1, all(1));
        const GuardedMatrix b(device(), type, 1, size, all(1));
        const GuardedMatrix x(device(), DType::f32, size, size, midpoint);
        const GuardedMatrix d(device(), type, size, size);
        checked_gemm(a, b, d, {.epilogue = acc * x.tensor()});
        EXPECT_TRUE(d.holds(midpoint));
    }
}

TW_ON_EVERY_DEVICE(Epilogues, std::vector{Plain{}});

using Functions = DeviceTest<Accuracy>;

// The product is 1 everywhere, so the function sees the operand unchanged, special values included.
TEST_P(Functions, MeetTheirStatedAccuracy) {
    const int size = on_emulator() ? 128 : 256;
    for (const DType input : on_cpu() ? std::vector{DType::f32, DType::f64} : std::vector{DType::f16}) {
        const DType wide = input == DType::f64 ? DType::f64 : DType::f32;
        const std::vector<double> arguments = sample_arguments(wide, size * size);
        const GuardedMatrix a(device(), input, size, 1, all(1));
        const GuardedMatrix b(device(), input, 1, size, all(1));
        const GuardedMatrix x(device(), wide, size, size,
                              [&](auto row, auto column) { return arguments[row * size + column]; });
        const GuardedMatrix d(device(), wide, size, size);
        checked_gemm(a, b, d, {.epilogue = call(variant().name, std::array{acc * x.tensor()})});
        EXPECT_TRUE(is_accurate(variant(), wide, arguments, d.values()));
    }
}

TW_ON_A_SAMPLE_OF_DEVICES(Functions, accuracies());

} // namespace
} // namespace tilework::test
