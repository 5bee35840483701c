// What the shape of a scale means.
#include "api/problem/calls.hpp"

namespace tilework::test {
namespace {

using testing::ElementsAre;

GemmProblem scaled(const GemmOptions& options, std::int64_t k = 300, DType dtype = DType::e4m3) {
    return checked(dense({200, k}, dtype), dense({k, 260}, dtype), options).problem;
}

/// "rows×columns of extent×depth"
std::string blocks(const std::optional<detail::BlockScales>& scales) {
    return scales ? detail::text(scales->values.rows, "×", scales->values.columns, " of ", scales->extent,
                                 "×", scales->depth)
                  : "none";
}

TEST(Scales, ThatAreConstantAlongKAreSteps) {
    EXPECT_EQ(formula(scaled({.scale_a = 1, .scale_b = 1, .scale_d = 1})), "acc0");
    EXPECT_EQ(
        formula(scaled({.epilogue = relu(acc) + acc, .scale_a = 2, .scale_b = dense({}), .scale_d = 3})),
        "(relu(acc0*2*x0) + acc0*2*x0)*3");
    for (const GemmProblem& problem : {scaled({.scale_a = dense({200}), .scale_b = dense({260})}),
                                       scaled({.scale_a = dense({200, 1}), .scale_b = dense({1, 260})})}) {
        EXPECT_EQ(blocks(problem.scale_a), "none");
        EXPECT_THAT(strides(problem.epilogue.operands.at(0)), ElementsAre(0, 1, 0));
        EXPECT_THAT(strides(problem.epilogue.operands.at(1)), ElementsAre(0, 0, 1));
    }
}

TEST(Scales, GetTheirBlocksFromTheirShape) {
    EXPECT_EQ(blocks(scaled({.scale_a = dense({200, 10}, DType::e8m0)}).scale_a), "200×10 of 1×32");
    EXPECT_EQ(blocks(scaled({.scale_a = dense({200, 2})}).scale_a), "200×2 of 1×256");
    EXPECT_EQ(blocks(scaled({.scale_a = dense({2, 3})}).scale_a), "2×3 of 128×128");
    EXPECT_EQ(blocks(scaled({.scale_a = dense({2, 1})}, 20).scale_a), "2×1 of 128×128");
    EXPECT_EQ(blocks(scaled({.scale_a = dense({2, 1})}).scale_a), "2×1 of 128×512");
    const GemmProblem of_b = scaled({.scale_b = dense({5, 260})});
    EXPECT_EQ(blocks(of_b.scale_b), "260×5 of 1×64");
    EXPECT_THAT(strides(values(of_b.scale_b)), ElementsAre(0, 1, 260));
    EXPECT_EQ(formula(of_b), "acc0");
}

TEST(Scales, OfOneRowBroadcast) {
    const GemmProblem problem = scaled({.scale_a = dense({1, 3})});
    EXPECT_EQ(blocks(problem.scale_a), "2×3 of 128×128");
    EXPECT_THAT(strides(values(problem.scale_a)), ElementsAre(0, 0, 1));
}

TEST(Scales, FollowTheirFactorWhenTheCallIsTransposed) {
    const GemmProblem problem =
        checked(dense({4, 64}), dense({64, 6}), dense({6, 4}).transposed(), {.scale_a = dense({4, 2})})
            .problem;
    EXPECT_EQ(blocks(problem.scale_a), "none");
    EXPECT_EQ(blocks(problem.scale_b), "4×2 of 1×32");
}

TEST(Scales, OfNoBlocksAreDropped) {
    EXPECT_EQ(blocks(scaled({.scale_a = dense({200, 0})}, 0).scale_a), "none");
}

TEST(Scales, OfOtherShapesAreRefusedWithThoseThatFit) {
    EXPECT_THAT([] { scaled({.scale_a = dense({200, 4})}); },
                is_refused_with("scale_a is 200×4 for an a of 200×300", "200×1", "2×⌈300/g⌉"));
    EXPECT_THAT([] { scaled({.scale_a = dense({200, 19})}); }, is_refused_with("from 32 up"));
    EXPECT_THAT([] { scaled({.scale_a = dense({2})}); }, is_refused_with("a vector of 2"));
    EXPECT_THAT([] { scaled({.scale_b = dense({260, 3})}); }, is_refused_with("scale_b", "⌈300/g⌉×260"));
    EXPECT_THAT([] { scaled({.scale_b = dense({2, 1, 260})}); },
                is_refused_with("scale_b is 2×1×260", "broadcast"));
}

TEST(Scales, OfBlocksNeedNarrowInputsAndAWideType) {
    EXPECT_THAT([] { scaled({.scale_a = dense({200, 3})}, 300, DType::f32); },
                is_refused_with<Unsupported>("scale_a", "inputs are f32"));
    EXPECT_THAT([] { scaled({.scale_a = dense({200, 3}, DType::e4m3)}); },
                is_refused_with<Unsupported>("of e4m3", "e8m0"));
}

TEST(Scales, AreATensorOrANumber) {
    Scale both = dense({});
    both.number = 2;
    EXPECT_THAT([&] { scaled({.scale_b = both}); }, is_refused_with("scale_b has both"));
    EXPECT_THAT([&] { scaled({.scale_d = both}); }, is_refused_with("scale_d has both"));
}

} // namespace
} // namespace tilework::test
