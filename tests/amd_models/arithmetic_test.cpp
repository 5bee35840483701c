// What the models do with special values, with operands that break a rule, and on chips that lack them.
#include <cmath>
#include <limits>

#include <gmock/gmock.h>

#include "amd_models/wave.hpp"

namespace tilework::test {
namespace {

constexpr std::uint32_t f16_one = 0x3c00;
constexpr std::uint32_t bf16_one = 0x3f80;
constexpr std::uint32_t f32_one = 0x3f800000;
constexpr std::uint32_t smallest_subnormal = 1;

/// D[0][0], where A[0][0] and B[0][0] have these bits and all else is zero.
template <class Sum = float>
Sum product(const Builtin& instruction, const std::string& chip, std::uint32_t a, std::uint32_t b) {
    Wave wave(instruction, chip);
    wave.a.front() = a;
    wave.b.front() = b;
    EXPECT_EQ(wave.multiply(), std::nullopt);
    return wave.sum<Sum>();
}

TEST(AmdArithmetic, OnlyGfx90aFlushesSubnormalInputsAndOnlyThoseOf16Bits) {
    EXPECT_EQ(product("mfma_f32_16x16x16f16", "gfx942", smallest_subnormal, f16_one), 0x1p-24F);
    EXPECT_EQ(product("mfma_f32_16x16x16f16", "gfx908", smallest_subnormal, f16_one), 0x1p-24F);
    EXPECT_EQ(product("mfma_f32_16x16x16f16", "gfx90a", smallest_subnormal, f16_one), 0);
    EXPECT_EQ(product("mfma_f32_16x16x16f16", "gfx90a", f16_one, 0x0400), 0x1p-14F);
    EXPECT_EQ(product("mfma_f32_32x32x8bf16_1k", "gfx942", bf16_one, smallest_subnormal), 0x1p-133F);
    EXPECT_EQ(product("mfma_f32_32x32x8bf16_1k", "gfx90a", bf16_one, smallest_subnormal), 0);
    EXPECT_EQ(product("mfma_f32_16x16x4f32", "gfx90a", smallest_subnormal, f32_one), 0x1p-149F);
}

TEST(AmdArithmetic, F16KeepsItsLargestNumberInfinityAndNan) {
    const std::string wmma = "wmma_f32_16x16x16_f16_w32_gfx12";
    EXPECT_EQ(product(wmma, "gfx1201", 0x7bff, 0xfbff), -65504.0F * 65504.0F);
    EXPECT_EQ(product(wmma, "gfx1201", 0xfc00, f16_one), -std::numeric_limits<float>::infinity());
    EXPECT_TRUE(std::isnan(product(wmma, "gfx1201", 0x7c01, 0)));
}

TEST(AmdArithmetic, Fp8IsFnuzOnGfx942AndOcpOnLaterChips) {
    const char* mfma = "mfma_f32_16x16x32_fp8_bf8";
    EXPECT_EQ(product(mfma, "gfx942", 0x7f, 0x7f), 240.0F * 57344.0F);
    EXPECT_EQ(product(mfma, "gfx942", 0x01, 0x81), -0x1p-10F * 0x1p-17F);
    EXPECT_TRUE(std::isnan(product(mfma, "gfx942", 0x80, 0)));
    EXPECT_TRUE(std::isnan(product(mfma, "gfx942", 0, 0x80)));
    for (const auto& [name, chip] :
         {std::pair{mfma, "gfx950"}, {"wmma_f32_16x16x16_fp8_bf8_w32_gfx12", "gfx1201"}}) {
        EXPECT_EQ(product(name, chip, 0x7e, 0x7b), 448.0F * 57344.0F);
        EXPECT_EQ(product(name, chip, 0x01, 0x81), -0x1p-9F * 0x1p-16F);
        EXPECT_EQ(product(name, chip, 0x80, 0x80), 0);
        EXPECT_EQ(product(name, chip, 0x38, 0x7c), std::numeric_limits<float>::infinity());
        EXPECT_TRUE(std::isnan(product(name, chip, 0x7f, 0)));
    }
}

TEST(AmdArithmetic, Xf32TruncatesItsInputs) {
    EXPECT_EQ(product("mfma_f32_16x16x8_xf32", "gfx942", f32_one + 0x3fff, f32_one), 1 + 0x1p-10F);
}

TEST(AmdArithmetic, MfmaTakesBytesAsSignedAndWmmaAsItIsTold) {
    const std::string wmma = "wmma_i32_16x16x16_iu8_w32_gfx12";
    EXPECT_EQ(product<int>("mfma_i32_16x16x32_i8", "gfx942", 0xff, 0x80), 128);
    EXPECT_EQ(product<int>({wmma, 0, 0}, "gfx1201", 0xff, 0x80), 255 * 128);
    EXPECT_EQ(product<int>({wmma, 0, 1}, "gfx1201", 0xff, 0x80), 255 * -128);
    EXPECT_EQ(product<int>({wmma, 1, 0}, "gfx1201", 0xff, 0x80), -128);
}

TEST(AmdArithmetic, IntegerSumsWrap) {
    Wave wave("mfma_i32_32x32x8i8", "gfx908");
    wave.a.front() = 1;
    wave.b.front() = 1;
    wave.sums.front() = std::numeric_limits<int>::max();
    EXPECT_EQ(wave.multiply(), std::nullopt);
    EXPECT_EQ(wave.sum<int>(), std::numeric_limits<int>::min());
}

TEST(AmdArithmetic, AScaleOf255IsNan) {
    Wave wave("mfma_scale_f32_16x16x128_f8f6f4", "gfx950");
    wave.b_scales.at(48) = 255;
    EXPECT_EQ(wave.multiply(), std::nullopt);
    EXPECT_TRUE(std::isnan(wave.sum<float>()));
    EXPECT_EQ(wave.sum<float>({.lane = 1, .bit = 0}), 0);
}

TEST(AmdArithmetic, Rdna3ReportsTheLaneThatDoesNotRepeatAndWritesNothing) {
    for (const auto operand : {&Wave::a, &Wave::b}) {
        Wave wave("wmma_f32_16x16x16_f16_w32", "gfx1100");
        wave.a.assign(wave.a.size(), f16_one);
        wave.b = wave.a;
        wave.put(wave.*operand, {.lane = 21, .bit = 240}, f16_one);
        EXPECT_EQ(wave.multiply(), 21);
        EXPECT_THAT(wave.sums, testing::Each(0));
    }
}

TEST(AmdChips, LackTheInstructionsOfOthers) {
    EXPECT_FALSE(find_model("wmma_f32_16x16x16_f16_w32", "gfx1030"));
    EXPECT_FALSE(find_model("wmma_f32_16x16x16_f16_w32", "gfx1201"));
    EXPECT_FALSE(find_model("wmma_f32_16x16x16_f16_w32_gfx12", "gfx1100"));
    EXPECT_FALSE(find_model("mfma_f32_16x16x16f16", "gfx906"));
    EXPECT_FALSE(find_model("mfma_f32_16x16x16f16", "sm_90a"));
    EXPECT_FALSE(find_model("mfma_f32_16x16x16bf16_1k", "gfx908"));
    EXPECT_FALSE(find_model("mfma_f32_16x16x8bf16", "gfx942"));
    EXPECT_FALSE(find_model("mfma_f32_16x16x32_f16", "gfx942"));
    EXPECT_FALSE(find_model("mfma_f64_16x16x4f64", "gfx908"));
    EXPECT_FALSE(find_model("mfma_f32_16x16x8_xf32", "gfx950"));
    EXPECT_FALSE(find_model("mfma_i32_16x16x16i8", "gfx942"));
    EXPECT_FALSE(find_model("mfma_f32_16x16x32_fp8_fp8", "gfx90a"));
    EXPECT_FALSE(find_model("mfma_scale_f32_16x16x128_f8f6f4", "gfx942"));
}

TEST(AmdChips, HaveNoModelForTwoOperandsOfFourBits) {
    EXPECT_FALSE(find_model({"mfma_scale_f32_16x16x128_f8f6f4", 4, 4}, "gfx950"));
}

TEST(AmdChips, GenericTargetsHaveTheInstructionsOfTheirFamily) {
    EXPECT_TRUE(find_model("wmma_f32_16x16x16_f16_w32", "gfx11-generic"));
    EXPECT_TRUE(find_model("wmma_f32_16x16x16_f16_w32_gfx12", "gfx12-generic"));
}

TEST(AmdChips, Rdna35HasTheInstructionsOfRdna3) {
    for (const char* chip : {"gfx1150", "gfx1151", "gfx1152", "gfx1153"}) {
        EXPECT_TRUE(find_model("wmma_f32_16x16x16_bf16_w32", chip)) << chip;
    }
}

} // namespace
} // namespace tilework::test
