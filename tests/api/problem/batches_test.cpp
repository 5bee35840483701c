// How batch axes fold, merge and are looped over.
#include "api/problem/calls.hpp"

namespace tilework::test {
namespace {

using testing::ElementsAre;

TEST(Batches, HaveNumPysShapes) {
    EXPECT_EQ(gemm_shape(dense({5, 1, 2, 3}), dense({4, 3, 6})), (Dimensions{5, 4, 2, 6}));
    EXPECT_EQ(gemm_shape(dense({3}), dense({4, 3, 6})), (Dimensions{4, 6}));
    EXPECT_EQ(gemm_shape(dense({0, 2, 3}), dense({1, 3, 6}), true), (Dimensions{0, 2, 3}));
    EXPECT_THAT([] { gemm_shape(dense({5, 2, 3}), dense({4, 3, 6})); }, is_refused_with("extents 5 and 4"));
}

TEST(Batches, WithASharedFactorAreOneProduct) {
    EXPECT_EQ(sizes(checked(dense({7, 5, 2, 3}), dense({1, 3, 6}), {.bias = dense({6})})), "1 of 70×6×3");
    EXPECT_EQ(sizes(checked(dense({2, 3}), dense({7, 3, 1}))), "1 of 7×2×3");
    // Here the batch continues the columns of b and d.
    EXPECT_EQ(sizes(checked(dense({2, 3}), dense({7, 6, 3}).transposed(), dense({7, 6, 2}).transposed())),
              "1 of 42×2×3");
}

TEST(Batches, StayBatchesIfAnyTensorDoesNotFold) {
    const auto with = [](const GemmOptions& options) {
        return sizes(checked(dense({7, 2, 64}), dense({64, 6}), options));
    };
    const std::string one = "1 of 14×6×64";
    const std::string seven = "7 of 2×6×64";
    EXPECT_EQ(with({.bias = dense({7, 2, 6})}), one);
    EXPECT_EQ(with({.bias = dense({7, 1, 6})}), seven);
    EXPECT_EQ(with({.bias = dense({2, 6})}), seven);
    EXPECT_EQ(with({.scale_a = dense({7, 2, 2})}), one);
    EXPECT_EQ(with({.scale_a = dense({1, 2})}), one);
    EXPECT_EQ(with({.scale_a = dense({7, 1, 2})}), seven);
    EXPECT_EQ(with({.scale_b = dense({2, 6})}), one);
    EXPECT_EQ(with({.scale_b = dense({7, 2, 6})}), seven);
    EXPECT_EQ(with({.amax = dense({}, DType::f32), .row_sums = dense({7, 2}, DType::f32)}), one);
    EXPECT_EQ(with({.column_sums = dense({6}, DType::f32)}), one);
    EXPECT_EQ(with({.column_sums = dense({7, 6}, DType::f32)}), seven);
}

TEST(Batches, OfSingleRowsKeepTheirOwnColumnSums) {
    EXPECT_EQ(sizes(checked(dense({7, 1, 3}), dense({3, 6}), {.column_sums = dense({7, 6}, DType::f32)})),
              "7 of 1×6×3");
}

TEST(Batches, FoldSquareBlocksOnlyIfNoneStraddlesTwoMatrices) {
    const GemmCall whole = checked(dense({3, 128, 256}), dense({256, 8}), {.scale_a = dense({3, 1, 2})});
    EXPECT_EQ(sizes(whole), "1 of 384×8×256");
    EXPECT_EQ(values(whole.problem.scale_a).rows, 3);
    EXPECT_THAT(strides(values(whole.problem.scale_a)), ElementsAre(0, 2, 1));
    EXPECT_EQ(sizes(checked(dense({3, 200, 256}), dense({256, 8}), {.scale_a = dense({3, 2, 2})})),
              "3 of 200×8×256");
}

TEST(Batches, MergeAxesInAnyOrder) {
    EXPECT_EQ(sizes(checked(dense({4, 5, 2, 3}), dense({4, 5, 3, 6}))), "20 of 2×6×3");
    EXPECT_EQ(sizes(checked(strided({4, 5, 2, 3}, {6, 24, 3, 1}), strided({4, 5, 3, 6}, {18, 72, 6, 1}),
                            strided({4, 5, 2, 6}, {12, 48, 6, 1}))),
              "20 of 2×6×3");
}

TEST(Batches, GiveBackEndsTheLongestAxisAndLoopOverTheRest) {
    const Tensor a = dense({3, 1, 2, 2, 3});
    const Tensor b = dense({5, 2, 3, 6});
    const GemmCall call =
        checked(a, b, {.amax = dense({}, DType::f32), .row_sums = dense({3, 5, 2, 2}, DType::f32)});
    EXPECT_EQ(sizes(call), "5 of 2×6×3, 6 times");
    std::vector<std::pair<std::int64_t, std::int64_t>> offsets;
    call.for_each_repeat([&](const GemmProblem& part) {
        EXPECT_EQ(part.epilogue.sinks.at(0).continues, !offsets.empty());
        EXPECT_FALSE(part.epilogue.sinks.at(1).continues);
        offsets.emplace_back(static_cast<std::int16_t*>(part.a.data) - static_cast<std::int16_t*>(a.data()),
                             static_cast<std::int16_t*>(part.b.data) - static_cast<std::int16_t*>(b.data()));
    });
    EXPECT_EQ(offsets, (decltype(offsets){{0, 0}, {6, 18}, {12, 0}, {18, 18}, {24, 0}, {30, 18}}));
}

TEST(Batches, ThatAreLoopedOverArePlannedForTheirWorstAlignment) {
    const Tensor a = strided({2, 9, 8, 8}, {1026, 64, 8, 1});
    const Tensor b = dense({2, 9, 8, 8});
    const GemmProblem planned = checked(a, b).least_aligned();
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(planned.a.data) % 16, 4U);
    EXPECT_EQ(planned.b.data, b.data());
    EXPECT_THAT(plan_gemm(a, b, dense({2, 9, 8, 8})).notes(),
                testing::Contains(testing::HasSubstr("runs 2 times")));
}

TEST(Batches, ArePartOfAPlansForm) {
    const auto square = [](std::int64_t batches) { return dense({batches, 4, 4}); };
    const Plan plan = plan_gemm(square(3), square(3), square(3));
    EXPECT_THAT([&] { gemm(plan, square(2), square(2), square(2)); }, is_refused_with("plan this call anew"));
    EXPECT_THAT([&] { gemm(plan, square(3), square(1), square(3)); }, is_refused_with("plan this call anew"));
}

TEST(Batches, OfNoMatricesStillWriteTheirReductions) {
    std::array<float, 3> sums = {7, 7, 7};
    double amax = 7;
    gemm(dense({0, 4, 5}), dense({0, 5, 2}), dense({0, 4, 2}),
         {.amax = Tensor(&amax, DType::f64, {1, 1}),
          .column_sums = Tensor(sums.data(), DType::f32, {2}, {2}, Device{})});
    EXPECT_EQ(amax, 0);
    EXPECT_THAT(sums, ElementsAre(0, 7, 0));
    gemm(dense({3, 5}), dense({5, 0}), dense({3, 0}), {.row_sums = Tensor(sums.data(), DType::f32, {3})});
    EXPECT_THAT(sums, ElementsAre(0, 0, 0));
}

} // namespace
} // namespace tilework::test
