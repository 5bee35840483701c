// Shapes follow NumPy: vectors as factors, leading axes folded into rows, and operands that broadcast.
#include <numeric>
#include <vector>

#include "support/refusal.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

using testing::ElementsAre;

class Broadcasting : public testing::Test {
protected:
    Broadcasting() { std::iota(numbers_.begin(), numbers_.end(), 1.0F); }

    /// 1, 2, 3, ... in row-major order.
    [[nodiscard]] Tensor counting(const Dimensions& shape) const {
        return {numbers_.data(), DType::f32, shape};
    }

    [[nodiscard]] Tensor strided(const Dimensions& shape, const Dimensions& strides) const {
        return {numbers_.data(), DType::f32, shape, strides, Device{}};
    }

    static std::vector<float> product(const Tensor& a, const Tensor& b, const Expression& epilogue = acc) {
        const Dimensions shape = gemm_shape(a, b);
        std::vector<float> result(Tensor(nullptr, DType::f32, shape).elements(), -1);
        gemm(a, b, Tensor(result.data(), DType::f32, shape), {.epilogue = epilogue});
        return result;
    }

private:
    std::vector<float> numbers_ = std::vector<float>(64);
};

TEST_F(Broadcasting, AVectorFactorLosesItsAxis) {
    EXPECT_EQ(gemm_shape(counting({2}), counting({2, 3})), Dimensions{3});
    EXPECT_THAT(product(counting({2}), counting({2, 3})), ElementsAre(9, 12, 15));
    EXPECT_EQ(gemm_shape(counting({2, 3}), counting({3})), Dimensions{2});
    EXPECT_THAT(product(counting({2, 3}), counting({3})), ElementsAre(14, 32));
    EXPECT_EQ(gemm_shape(counting({3}), counting({3})), Dimensions{});
    EXPECT_THAT(product(counting({3}), counting({3})), ElementsAre(14));
}

TEST_F(Broadcasting, AVectorOperandFollowsTheOutputsLastAxis) {
    EXPECT_THAT(product(counting({2, 1}), counting({1, 2}), 10 * acc + counting({2})),
                ElementsAre(11, 22, 21, 42));
    EXPECT_THAT(product(counting({2, 3}), counting({3}), acc + counting({2})), ElementsAre(15, 34));
}

TEST_F(Broadcasting, AxesOfOneElementRepeat) {
    const auto spread = [&](const Dimensions& shape) {
        return product(counting({2, 1}), counting({1, 3}), counting(shape));
    };
    EXPECT_THAT(spread({}), ElementsAre(1, 1, 1, 1, 1, 1));
    EXPECT_THAT(spread({1, 1}), ElementsAre(1, 1, 1, 1, 1, 1));
    EXPECT_THAT(spread({1, 3}), ElementsAre(1, 2, 3, 1, 2, 3));
    EXPECT_THAT(spread({2, 1}), ElementsAre(1, 1, 1, 2, 2, 2));
    EXPECT_THAT(spread({1, 2, 3}), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST_F(Broadcasting, LeadingAxesOfAFoldIntoRows) {
    const Tensor a = counting({2, 2, 2});
    EXPECT_EQ(gemm_shape(a, counting({2, 3})), (Dimensions{2, 2, 3}));
    EXPECT_EQ(product(a, counting({2, 3})), product(counting({4, 2}), counting({2, 3})));
    EXPECT_THAT(product(a, counting({2})), ElementsAre(5, 11, 17, 23));
    EXPECT_THAT(product(a, counting({2, 1}), acc - counting({2, 2, 1})), ElementsAre(4, 9, 14, 19));
}

TEST_F(Broadcasting, TheStrideOfAnAxisOfOneElementIsIgnored) {
    EXPECT_THAT(product(strided({2, 1, 2, 2}, {4, 999, 2, 1}), counting({2})), ElementsAre(5, 11, 17, 23));
}

TEST_F(Broadcasting, AnEmptyLeadingAxisLeavesNothingToDo) {
    EXPECT_THAT(product(counting({3, 0, 2}), counting({2, 3}), acc + counting({3, 1, 3})),
                testing::IsEmpty());
}

TEST_F(Broadcasting, ACThatIsNotReadNeedOnlyBroadcast) {
    std::vector<float> result(30);
    const auto with_c = [&](const Dimensions& shape) {
        gemm(counting({2, 3, 4}), counting({4, 5}), Tensor(result.data(), DType::f32, {2, 3, 5}),
             {.c = counting(shape)});
    };
    EXPECT_NO_THROW(with_c({3, 5}));
    EXPECT_THAT([&] { with_c({4, 5}); }, is_refused_with("c is 4×5", "does not broadcast"));
}

} // namespace
} // namespace tilework::test
