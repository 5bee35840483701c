// The suite's own checks notice the faults that they exist for.
#include <cstdint>
#include <tuple>

#include <gmock/gmock.h>

#include "gemm/product.hpp"
#include "support/numbers.hpp"

namespace tilework::test {
namespace {

/// A right f32 product in host memory, for each test to spoil.
class Checks : public testing::Test {
protected:
    void SetUp() override { ASSERT_TRUE(product.runs_right()); }

    static float& element(const GuardedMatrix& matrix, std::int64_t index) {
        return static_cast<float*>(matrix.tensor().data())[index];
    }

    Product product{
        Device{},
        {.m = 5, .n = 13, .k = 20, .input = DType::f32, .formula = "every_kind", .data = Data::reals}};
};

TEST_F(Checks, NoticeAnUnwrittenOutput) {
    product.d().reset();
    EXPECT_THAT(product.is_right().message(), testing::HasSubstr("65 elements are wrong"));
}

TEST_F(Checks, NoticeOneSmallError) {
    element(product.d(), 7) += 1e-4F;
    EXPECT_THAT(product.is_right().message(), testing::HasSubstr("d(0, 7)"));
}

TEST_F(Checks, NoticeAWriteBetweenRows) {
    element(product.d(), 13) = 0;
    EXPECT_THAT(product.is_right().message(), testing::HasSubstr("a guard was written, 13 elements"));
}

TEST_F(Checks, NoticeAChangedInput) {
    element(product.b(), 0) += 1;
    EXPECT_THAT(product.is_right().message(), testing::HasSubstr("read-only memory was written"));
}

TEST(FurtherChecks, NoticeEachOtherOutput) {
    const Product product(
        Device{},
        {.m = 5,
         .n = 13,
         .k = 20,
         .input = DType::f32,
         .shorthands = Shorthands{.activation = Activation::relu},
         .sinks = {.preactivation = Placement{}, .amax = true, .row_sums = true, .column_sums = true},
         .b_batch = {2}});
    for (const GuardedMatrix* output : product.arguments().outputs()) {
        ASSERT_TRUE(product.runs_right());
        *static_cast<float*>(output->tensor().data()) += 0.25F;
        EXPECT_THAT(product.is_right().message(), testing::HasSubstr("1 elements are wrong"));
    }
}

// The values are those of the OCP specifications and of AMD's for FNUZ.
TEST(NumberModels, HaveThePublishedLimits) {
    using enum DType;
    for (const auto& [type, least, most] :
         {std::tuple(e4m3, 0x1p-9, 448.0), std::tuple(e5m2, 0x1p-16, 57344.0),
          std::tuple(e4m3fnuz, 0x1p-10, 240.0), std::tuple(e5m2fnuz, 0x1p-17, 57344.0),
          std::tuple(e2m1, 0.5, 6.0), std::tuple(i4, 1.0, 7.0)}) {
        EXPECT_EQ(decode(type, 1), least) << name(type);
        EXPECT_EQ(rounded(type, 1e9), most) << name(type);
    }
    EXPECT_EQ(decode(e8m0, 0), 0x1p-127);
    EXPECT_EQ(decode(e5m2, 0xfc), -infinity);
    EXPECT_EQ(encode(e4m3, not_a_number), 0x7fU);
    EXPECT_EQ(encode(e4m3fnuz, not_a_number), 0x80U);
    EXPECT_EQ(encode(e5m2fnuz, -0.0), 0U);
    EXPECT_EQ(encode(i4, -8), 8U);
}

} // namespace
} // namespace tilework::test
