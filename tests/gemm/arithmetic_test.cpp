// The arithmetic of each type at its edges: every code, rounding, saturation, wrapping and precision.
#include <cmath>

#include "gemm/product.hpp"
#include "support/device_test.hpp"
#include "support/numbers.hpp"

namespace tilework::test {
namespace {

using enum DType;

struct Pair {
    std::string name;
    DType a;
    DType b;
};

/// Code `index` of a narrow type. A wider one gives numbers that use all of bf16's digits.
double code(DType type, std::int64_t index) {
    return bits_of(type) > 8 ? 1 + static_cast<double>(index % 128) / 128
                             : decode(type, index % (1 << bits_of(type)));
}

using EveryCode = DeviceTest<Pair>;

// Conversions work on whole registers, so the codes take each place in one.
TEST_P(EveryCode, TimesEveryOtherIsExact) {
    const DType a_type = variant().a;
    const DType b_type = variant().b;
    const GuardedMatrix d(device(), f32, 256, 256);
    const auto place = [](std::int64_t round) { return round * 9 % 32; };
    for (int round = 0; round < 8; ++round) {
        const GuardedMatrix a(device(), a_type, 256, 32, [&](auto row, auto inner) {
            return inner == place(round) ? code(a_type, row) : 0;
        });
        const GuardedMatrix b(
            device(), b_type, 32, 256,
            [&](auto inner, auto column) { return inner == place(round) ? code(b_type, column) : 0; },
            by_columns);
        d.reset();
        checked_gemm(a, b, d);
        ASSERT_TRUE(d.holds([&](auto row, auto column) { return code(a_type, row) * code(b_type, column); }))
            << "the row and the column are the codes, at k = " << place(round);
    }
}

std::vector<Pair> code_pairs() {
    return {{"e4m3_e5m2", e4m3, e5m2},         {"e5m2fnuz_e4m3fnuz", e5m2fnuz, e4m3fnuz},
            {"e5m2_e5m2fnuz", e5m2, e5m2fnuz}, {"f16_e5m2fnuz", f16, e5m2fnuz},
            {"e2m1_e4m3", e2m1, e4m3},         {"i8_u8", i8, u8}};
}

TW_ON_EVERY_DEVICE(EveryCode, code_pairs());

struct OutputType {
    std::string name;
    DType type;
};

/// Each number of the type, the midpoint above it and the f32 on either side of that; then what is too large.
std::vector<double> rounding_cases(DType type) {
    std::vector<double> values;
    for (std::int64_t index = 0; index < 256; ++index) {
        const double value = type == i32 ? static_cast<double>(index - 128) : decode(type, index);
        const auto midpoint = static_cast<float>(value + std::copysign(spacing(type, value), value) / 2);
        values.insert(values.end(), {value, midpoint, std::nextafter(midpoint, 0.0F),
                                     std::nextafter(midpoint, 2 * midpoint)});
    }
    for (const double large : {0x1p16, 0x1p31 - 128, 0x1p31, 0x1p32, 0x1p100, infinity}) {
        values.insert(values.end(), {large, -large});
    }
    return values;
}

using NarrowOutputs = DeviceTest<OutputType>;

TEST_P(NarrowOutputs, AreScaledRoundedToNearestEvenAndSaturated) {
    const std::vector<double> values = rounding_cases(variant().type);
    const DType input = variant().type == i32 ? i8 : f16;
    constexpr std::int64_t rows = 70;
    const GuardedMatrix half(device(), f32, 1, 1, all(0.5));
    // Whole vectors of 16 bytes, and rows that end within one.
    for (const std::int64_t columns : {80, 77}) {
        const Fill value = [&](auto row, auto column) {
            return values[(row * columns + column) % values.size()];
        };
        const GuardedMatrix a(device(), input, rows, 2, all(1));
        const GuardedMatrix b(device(), input, 2, columns, all(1));
        const GuardedMatrix x(device(), f32, rows, columns, value);
        const GuardedMatrix d(device(), variant().type, rows, columns);
        checked_gemm(a, b, d, {.epilogue = acc * x.tensor(), .scale_d = half.scalar()});
        EXPECT_TRUE(d.holds(value));
    }
}

std::vector<OutputType> output_types() {
    std::vector<OutputType> types;
    for (const DType type : {e4m3, e5m2, e4m3fnuz, e5m2fnuz, i8, u8, i32}) {
        types.push_back({std::string(name(type)), type});
    }
    return types;
}

TW_ON_A_SAMPLE_OF_DEVICES(NarrowOutputs, output_types());

class Arithmetic : public DeviceTest<> {
protected:
    /// The 1×1 product of a row and a column, which hold `left` and `right` and then zeros.
    [[nodiscard]] double f32_product(double left, double right, Precision precision) const {
        const GuardedMatrix a(device(), f32, 1, 8, [&](auto, auto inner) { return inner == 0 ? left : 0; });
        const GuardedMatrix b(device(), f32, 1, 8, [&](auto, auto inner) { return inner == 0 ? right : 0; });
        const GuardedMatrix d(device(), f32, 1, 1);
        gemm(a.tensor(), b.tensor().transposed(), d.tensor(), {.precision = precision});
        return d.values()[0];
    }
};

TEST_P(Arithmetic, EachPrecisionOfF32KeepsItsOwnDigits) {
    // Rounding it to 11 bits goes up, where cutting it short would give 1.
    constexpr double x = 1 + 0x1p-11 + 0x1p-13 + 0x1p-19 + 0x1p-23;
    for (const auto& [left, right] : {std::pair(x, 1.0), std::pair(1.0, x)}) {
        EXPECT_EQ(f32_product(left, right, Precision::f32), x);
        EXPECT_NEAR(f32_product(left, right, Precision::tf32x3), x, 0x1p-21);
        EXPECT_EQ(f32_product(left, right, Precision::tf32), has_tf32(device()) ? 1 + 0x1p-10 : x);
    }
}

// The low part of an infinity is inf - inf, and the low part of 2 is a 0 that would multiply it.
TEST_P(Arithmetic, InfinitiesSurviveTheSplitOfTf32x3) {
    EXPECT_EQ(f32_product(infinity, 2, Precision::tf32x3), infinity);
    EXPECT_EQ(f32_product(1 - 0x1p-20, -infinity, Precision::tf32x3), -infinity);
    EXPECT_EQ(f32_product(-infinity, -infinity, Precision::tf32x3), infinity);
    EXPECT_TRUE(std::isnan(f32_product(infinity, 0, Precision::tf32x3)));
    // Rounded to 11 bits, the largest f32 would be infinite.
    EXPECT_NEAR(f32_product(largest(f32), 0.5, Precision::tf32x3) / largest(f32), 0.5, 0x1p-21);
}

TEST_P(Arithmetic, IntegerSumsWrap) {
    const auto extreme = [](DType type) -> std::int64_t { return type == u8 ? 255 : -127; };
    const auto expect_wrapped = [&](DType a_type, DType b_type, std::int64_t k) {
        const GuardedMatrix a(device(), a_type, 3, k, all(static_cast<double>(extreme(a_type))));
        const GuardedMatrix b(device(), b_type, k, 5, all(static_cast<double>(extreme(b_type))), by_columns);
        const GuardedMatrix d(device(), i32, 3, 5);
        for (const std::string& kernel : {gpu_kernel("split1"), std::string()}) {
            d.reset();
            checked_gemm(a, b, d, {.kernel = kernel});
            EXPECT_TRUE(d.holds(all(static_cast<std::int32_t>(k * extreme(a_type) * extreme(b_type)))))
                << name(a_type) << " times " << name(b_type) << ", kernel '" << kernel << "'";
        }
    };
    expect_wrapped(u8, u8, 33'027);
    if (!on_emulator()) {
        expect_wrapped(u8, i8, 140'001);
        expect_wrapped(i8, u8, 140'001);
        expect_wrapped(i8, i8, 140'001);
    }
}

// Beside the 2¹⁶ of the first 128 products, an accumulator of 14 bits would drop each of the ones that
// follow.
TEST_P(Arithmetic, Fp8SumsArePromotedToF32) {
    constexpr std::int64_t k = 2048;
    const auto value = [](std::int64_t inner) { return inner == 0 ? 256 : inner < 128 ? 0 : 1; };
    const GuardedMatrix a(device(), e4m3, 16, k, [&](auto, auto inner) { return value(inner); });
    const GuardedMatrix b(device(), e4m3, k, 16, [&](auto inner, auto) { return value(inner); }, by_columns);
    const GuardedMatrix d(device(), f32, 16, 16);
    checked_gemm(a, b, d, {.kernel = gpu_kernel("split1")});
    EXPECT_TRUE(d.holds(all(0x1p16 + k - 128)));
}

// f16 does not hold these factors once they are scaled, but f32 holds the products.
TEST_P(Arithmetic, MicroscalesReachFarAndPassNanOn) {
    const auto power = [](std::int64_t line, std::int64_t block) {
        return line == 7 && block == 1 ? not_a_number : std::ldexp(1.0, static_cast<int>(line) * 3 - 48);
    };
    const GuardedMatrix a(device(), e4m3, 32, 64, all(1.125));
    const GuardedMatrix b(device(), e4m3, 64, 32, all(2), by_columns);
    const GuardedMatrix scales(device(), e8m0, 32, 2, power);
    const GuardedMatrix d(device(), f32, 32, 32);
    checked_gemm(a, b, d, {.scale_a = scales.tensor(), .scale_b = scales.tensor().transposed()});
    EXPECT_TRUE(d.holds([&](auto row, auto column) { return 144 * power(row, 1) * power(column, 1); }));
}

TW_ON_EVERY_DEVICE(Arithmetic, std::vector{Plain{}});

} // namespace
} // namespace tilework::test
