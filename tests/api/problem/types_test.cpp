// The types that a call may have, and those that it is computed in.
#include "api/problem/calls.hpp"

namespace tilework::test {
namespace {

using enum DType;

GemmProblem typed(DType a, DType b, DType d, const GemmOptions& options = {}) {
    return checked(dense({4, 64}, a), dense({64, 6}, b), dense({4, 6}, d), options).problem;
}

DType usual(DType a, DType b, const GemmOptions& options = {}) {
    return gemm_dtype(dense({4, 4}, a), dense({4, 4}, b), options);
}

TEST(Types, GiveTheUsualOutput) {
    EXPECT_EQ(usual(f64, f64), f64);
    EXPECT_EQ(usual(f16, i4), f16);
    EXPECT_EQ(usual(e4m3, f16), f16);
    EXPECT_EQ(usual(e5m2fnuz, e2m1), bf16);
    EXPECT_EQ(usual(u8, i8, {.alpha = 2, .scale_d = 2}), i32);
    EXPECT_EQ(usual(i8, i8, {.scale_a = 2}), f32);
    EXPECT_EQ(usual(i8, i8, {.scale_b = dense({})}), f32);
}

TEST(Types, OfFactorsMustBeAKnownPair) {
    for (const auto& pair : {std::pair(f16, bf16), {f32, i8}, {e4m3, i8}, {e8m0, f16}, {f32, f64}}) {
        EXPECT_THAT(
            [&] { typed(pair.first, pair.second, f32); },
            is_refused_with(detail::text("a is ", name(pair.first), " and b is ", name(pair.second))));
    }
    EXPECT_THAT([] { typed(i4, i8, f32); }, is_refused_with<Unsupported>("a is i4 and b is i8"));
}

TEST(Types, DecideWhatTheEpilogueComputesIn) {
    EXPECT_EQ(typed(i8, u8, i32).epilogue.real, i32);
    EXPECT_EQ(typed(i8, u8, i32, {.bias = dense({6}, i32)}).epilogue.real, f64);
    EXPECT_EQ(typed(i8, u8, i32, {.amax = dense({}, f32)}).epilogue.real, f64);
    EXPECT_EQ(typed(i8, u8, i32, {.scale_a = dense({4, 2})}).epilogue.real, f64);
    EXPECT_EQ(typed(i8, u8, f32, {.preactivation = dense({4, 6}, i32)}).epilogue.real, f64);
    EXPECT_EQ(typed(i8, u8, i8).epilogue.real, f32);
    EXPECT_EQ(typed(f16, f16, f64).epilogue.real, f64);
    EXPECT_EQ(typed(f64, f64, f32).epilogue.real, f64);
    EXPECT_EQ(typed(f32, f32, e4m3, {.amax = dense({}, f64)}).epilogue.real, f32);
}

TEST(Types, OfOutputsMustSuitTheEpilogue) {
    EXPECT_THAT([] { typed(f16, i8, i32); }, is_refused_with("the output is i32", "a is f16"));
    EXPECT_THAT([] { typed(f64, f64, f16); },
                is_refused_with("a is f64 and the output is f16", "f64 or f32"));
    EXPECT_THAT([] { typed(i8, i8, i32, {.preactivation = dense({4, 6})}); },
                is_refused_with("the output is i32 and preactivation is bf16"));
    EXPECT_THAT([] { typed(f16, f16, f16, {.preactivation = dense({4, 6}, f64)}); },
                is_refused_with("preactivation is f64 and the output is f16"));
    for (const DType dtype : {i4, e2m1, e8m0}) {
        EXPECT_THAT([&] { typed(f16, f16, dtype); }, is_refused_with<Unsupported>("outputs may be"));
    }
}

TEST(Types, DropOptionsThatDoNotApplyToThem) {
    const GemmOptions options{.precision = Precision::tf32, .fast_accumulation = true};
    EXPECT_EQ(typed(f32, f32, f32, options).precision, Precision::tf32);
    EXPECT_EQ(typed(f64, f64, f32, options).precision, Precision::f32);
    EXPECT_TRUE(typed(e4m3, e5m2, f32, options).fast_accumulation);
    EXPECT_FALSE(typed(e4m3, f16, f32, options).fast_accumulation);
}

TEST(Types, OfFourBitsStartEachLineOnAByte) {
    const auto with_b = [](const Tensor& b) { return [b] { checked(dense({4, 5}), b); }; };
    EXPECT_NO_THROW(with_b(strided({5, 7}, {8, 1}, i4))());
    EXPECT_NO_THROW(with_b(dense({5, 1}, i4))());
    EXPECT_THAT(with_b(dense({5, 7}, i4)), is_refused_with("b is 5×7 of i4 with strides 7 and 1", "even"));
    EXPECT_THAT(with_b(strided({5, 6}, {6, -1}, i4)), is_refused_with("strides 6 and -1"));
    EXPECT_THAT(with_b(strided({2, 5, 6}, {1, 12, 2}, i4)), is_refused_with("one of the last two axes"));
}

TEST(Precisions, AreReadByName) {
    for (const char* spelling : {"f32", "tf32x3", "tf32"}) {
        EXPECT_EQ(name(parse_precision(spelling)), spelling);
    }
    EXPECT_THAT([] { parse_precision("high"); }, is_refused_with("'high'", "tf32x3"));
    EXPECT_THAT([] { typed(f16, f16, f16, {.precision = static_cast<Precision>(9)}); },
                is_refused_with("unknown precision number 9"));
}

} // namespace
} // namespace tilework::test
