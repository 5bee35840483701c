// The integers and the 8-bit and 4-bit floats, against tables built from each format's definition.
#include "tilework/kernel/isa/small_numbers.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <gtest/gtest.h>

namespace tilework::test {
namespace {

using kernel::cast;
using kernel::u8;

constexpr float inf = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();
constexpr unsigned sign_bit = 0x80;

/// As the OCP specification and AMD's FNUZ variant give it.
struct Format {
    int fraction_bits;
    int bias;
    float largest;
    bool has_infinity;
    bool has_negative_zero;

    [[nodiscard]] float value(unsigned code) const {
        const int steps = 1 << fraction_bits;
        const int exponent = static_cast<int>(code % sign_bit) / steps;
        const int fraction = static_cast<int>(code) % steps;
        float magnitude = std::ldexp(static_cast<float>(exponent == 0 ? fraction : steps + fraction),
                                     std::max(exponent, 1) - bias - fraction_bits);
        if (magnitude > largest) {
            magnitude = has_infinity && fraction == 0 ? inf : nan;
        }
        if (code == sign_bit && !has_negative_zero) {
            return nan;
        }
        return code < sign_bit ? magnitude : -magnitude;
    }

    /// Searches every finite code.
    [[nodiscard]] unsigned nearest(float x) const {
        const double wanted = std::min(std::abs(x), largest);
        unsigned best = 0;
        for (unsigned code = 1; code < sign_bit && std::isfinite(value(code)); ++code) {
            const double gain = std::abs(value(best) - wanted) - std::abs(value(code) - wanted);
            best = gain > 0 || (gain == 0 && code % 2 == 0) ? code : best;
        }
        return std::signbit(x) && (best != 0 || has_negative_zero) ? best + sign_bit : best;
    }
};

constexpr Format format_of(kernel::e4m3 /*type*/) {
    return {3, 7, 448, false, true};
}

constexpr Format format_of(kernel::e5m2 /*type*/) {
    return {2, 15, 57344, true, true};
}

constexpr Format format_of(kernel::e4m3fnuz /*type*/) {
    return {3, 8, 240, false, false};
}

constexpr Format format_of(kernel::e5m2fnuz /*type*/) {
    return {2, 16, 57344, false, false};
}

testing::AssertionResult is_same_number(float x, float y) {
    if ((std::isnan(x) && std::isnan(y)) || (x == y && std::signbit(x) == std::signbit(y))) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << x << " is not " << y;
}

template <class Narrow>
class Fp8 : public testing::Test {
protected:
    static constexpr Format format = format_of(Narrow{});

    static void expect_nearest(float magnitude) {
        for (const float x : {magnitude, -magnitude}) {
            EXPECT_EQ(cast<Narrow>(x).bits, format.nearest(x)) << "for " << x;
        }
    }
};

using Fp8Types = testing::Types<kernel::e4m3, kernel::e5m2, kernel::e4m3fnuz, kernel::e5m2fnuz>;
TYPED_TEST_SUITE(Fp8, Fp8Types, );

TYPED_TEST(Fp8, EveryCodeWidensExactly) {
    for (unsigned code = 0; code < 256; ++code) {
        const TypeParam x{static_cast<u8>(code)};
        const float value = this->format.value(code);
        EXPECT_TRUE(is_same_number(kernel::to_f32(x), value)) << code;
        EXPECT_TRUE(is_same_number(kernel::to_f32(cast<kernel::f16>(x)), value)) << code;
        EXPECT_TRUE(is_same_number(kernel::to_f32(cast<kernel::bf16>(x)), value)) << code;
    }
}

TYPED_TEST(Fp8, TiesGoToEvenAndTheirNeighboursToNearest) {
    for (unsigned code = 0; this->format.value(code) < this->format.largest; ++code) {
        const float low = this->format.value(code);
        const float tie = (low + this->format.value(code + 1)) / 2;
        for (const float x : {low, std::nextafter(tie, 0.0F), tie, std::nextafter(tie, inf)}) {
            this->expect_nearest(x);
        }
    }
}

TYPED_TEST(Fp8, EveryBinadeOfF32RoundsOrSaturates) {
    for (int exponent = -149; exponent <= 127; ++exponent) {
        for (const float fraction : {1.0F, 1.3F, 1.8125F, 1.875F, 1.9999999F}) {
            this->expect_nearest(std::ldexp(fraction, exponent));
        }
    }
    EXPECT_EQ(kernel::to_f32(cast<TypeParam>(inf)), this->format.largest);
    EXPECT_EQ(kernel::to_f32(cast<TypeParam>(-inf)), -this->format.largest);
}

TYPED_TEST(Fp8, NanSurvivesWhateverItsPayload) {
    for (const kernel::u32 bits : {0x7f800001U, 0x7fc00000U, 0xff800001U, 0xffffffffU}) {
        EXPECT_TRUE(std::isnan(this->format.value(cast<TypeParam>(kernel::bit_cast<float>(bits)).bits)))
            << bits;
    }
}

TYPED_TEST(Fp8, APairHasItsFirstNumberAtTheLowerAddress) {
    const unsigned pair = kernel::cast_pair_to_bytes<TypeParam>(1.5F, -3);
    EXPECT_EQ(pair, this->format.nearest(1.5F) + 256 * this->format.nearest(-3));
    EXPECT_EQ((kernel::widen_pair<kernel::f16, TypeParam>(pair << 16, 1)), 0xc200'3e00U);
}

TEST(FourBitNumbers, HaveTheirSixteenValuesWhateverTheHighHalfHolds) {
    constexpr float magnitudes[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    for (int byte = 0; byte < 256; ++byte) {
        const int code = byte % 16;
        EXPECT_TRUE(is_same_number(kernel::to_f32(kernel::e2m1{static_cast<u8>(byte)}),
                                   code < 8 ? magnitudes[code] : -magnitudes[code - 8]));
        EXPECT_EQ(kernel::to_f32(kernel::i4{static_cast<u8>(byte)}), code < 8 ? code : code - 16);
    }
}

TEST(FourBitNumbers, FillTheLowHalfOfAByteFirst) {
    // 1 and -2 in bf16, from the third byte.
    EXPECT_EQ((kernel::widen_pair<kernel::bf16, kernel::i4>(0x77e1'7777, 2)), 0xc000'3f80U);
    EXPECT_EQ((kernel::widen_pair<kernel::bf16, kernel::e2m1>(0x77c2'7777, 2)), 0xc000'3f80U);
}

TEST(E8m0, IsAPowerOfTwoOrNan) {
    for (int code = 0; code < 255; ++code) {
        EXPECT_EQ(kernel::to_f32(kernel::e8m0{static_cast<u8>(code)}), std::ldexp(1.0, code - 127));
    }
    EXPECT_TRUE(std::isnan(kernel::to_f32(kernel::e8m0{255})));
}

template <class Integer, class Real>
void expect_saturated(Real x) {
    using Limits = std::numeric_limits<Integer>;
    const double expected =
        std::isnan(x) ? 0 : std::clamp<double>(std::nearbyint(x), Limits::min(), Limits::max());
    EXPECT_EQ(cast<Integer>(x), expected) << "for " << x;
}

TEST(Integers, RoundTiesToEvenAndSaturate) {
    for (int half = -600; half <= 600; ++half) {
        const float tie = static_cast<float>(half) / 2;
        for (const float x :
             {std::nextafter(tie, -inf), tie, std::nextafter(tie, inf), tie * 1e7F, tie * inf}) {
            expect_saturated<kernel::i8>(x);
            expect_saturated<kernel::u8>(x);
            expect_saturated<kernel::i32>(x);
        }
        expect_saturated<kernel::i32>(0x1p31 + tie);
        expect_saturated<kernel::i32>(-0x1p31 + tie);
    }
}

TEST(Integers, ReachF64WithoutPassingThroughF32) {
    EXPECT_EQ(cast<double>(kernel::i32{0x7fffffff}), 2147483647.0);
    EXPECT_EQ(cast<double>(kernel::u8{255}), 255);
    EXPECT_EQ(cast<double>(kernel::i8{-128}), -128);
}

} // namespace
} // namespace tilework::test
