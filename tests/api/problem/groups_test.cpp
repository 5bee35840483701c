// The three forms of grouped GEMM, and their offsets.
#include "api/problem/calls.hpp"

namespace tilework::test {
namespace {

using detail::Groups;
using testing::ElementsAre;

GemmCall grouped(const Dimensions& a, const Dimensions& b, const GemmOptions& options = {},
                 std::int64_t groups = 3) {
    const Tensor offsets = dense({groups}, DType::i32);
    return detail::check_call(dense(a), dense(b), &offsets,
                              dense(grouped_gemm_shape(dense(a), dense(b), offsets, options.gated)), options);
}

std::optional<Groups::Axis> axis(const GemmCall& call) {
    return call.problem.groups ? std::optional(call.problem.groups->axis) : std::nullopt;
}

TEST(Groups, OfRowsShareAAndD) {
    const GemmCall call =
        grouped({4, 5}, {3, 5, 6}, {.bias = dense({3, 6}), .scale_a = dense({4}), .scale_b = dense({3, 6})});
    const GemmProblem& problem = call.problem;
    EXPECT_EQ(sizes(call), "3 of 4×6×5");
    EXPECT_EQ(axis(call), Groups::Axis::m);
    EXPECT_THAT(strides(problem.d), ElementsAre(0, 6, 1));
    EXPECT_THAT(strides(problem.b), ElementsAre(30, 6, 1));
    EXPECT_THAT(strides(problem.epilogue.operands.at(0)), ElementsAre(0, 1, 0));
    EXPECT_THAT(strides(problem.epilogue.operands.at(1)), ElementsAre(6, 0, 1));
    EXPECT_THAT(strides(problem.epilogue.operands.at(2)), ElementsAre(6, 0, 1));
}

TEST(Groups, OfColumnsAreGroupsOfRowsTransposed) {
    const GemmCall call = grouped({3, 4, 5}, {5, 6}, {.scale_a = dense({3, 4}), .scale_b = dense({3, 1, 1})});
    EXPECT_EQ(sizes(call), "3 of 6×4×5");
    EXPECT_EQ(axis(call), Groups::Axis::m);
    EXPECT_THAT(strides(call.problem.a), ElementsAre(0, 1, 6));
    EXPECT_THAT(strides(call.problem.epilogue.operands.at(0)), ElementsAre(4, 0, 1));
    EXPECT_THAT(strides(call.problem.epilogue.operands.at(1)), ElementsAre(1, 0, 0));
}

TEST(Groups, AlongKHaveAnOutputEach) {
    const GemmCall call = grouped({4, 5}, {5, 6});
    EXPECT_EQ(sizes(call), "3 of 4×6×5");
    EXPECT_EQ(axis(call), Groups::Axis::k);
    EXPECT_THAT(strides(call.problem.d), ElementsAre(24, 6, 1));
}

TEST(Groups, MayNumberNone) {
    const GemmCall call = grouped({4, 5}, {0, 5, 6}, {.bias = dense({6}), .scale_b = dense({0, 6})}, 0);
    EXPECT_EQ(sizes(call), "1 of 4×6×0");
    EXPECT_EQ(formula(call.problem), "(acc0 + x0)");
    EXPECT_FALSE(call.problem.groups);
    EXPECT_EQ(grouped({4, 5}, {5, 6}, {}, 0).problem.m(), 0);
    EXPECT_THAT([] { grouped({4, 5}, {0, 5, 6}, {.bias = dense({0, 6})}, 0); },
                is_refused_with("bias", "no groups"));
}

TEST(Groups, RefuseOtherShapesAndOffsets) {
    EXPECT_THAT([] { grouped({3, 4, 5}, {3, 5, 6}); }, is_refused_with("call gemm"));
    EXPECT_THAT([] { grouped({4, 5}, {1, 5, 6}); },
                is_refused_with("offsets is a vector of 3", "b is 1×5×6"));
    EXPECT_THAT([] { grouped({4, 5}, {3, 5, 6}, {.scale_b = dense({3})}); }, is_refused_with("3×1×1"));
    EXPECT_THAT([] { grouped_gemm_shape(dense({4, 5}), dense({5, 6}), dense({3}, DType::f32)); },
                is_refused_with("offsets is a vector of 3 of f32", "i32"));
}

TEST(Groups, RefuseWhatNoKernelDoes) {
    EXPECT_THAT([] { grouped({3, 4, 5}, {5, 6}, {.gated = true}); },
                is_refused_with<Unsupported>("cut the columns"));
    EXPECT_THAT([] { grouped({4, 64}, {64, 6}, {.scale_a = dense({4, 2})}); },
                is_refused_with<Unsupported>("groups cut K"));
    EXPECT_THAT([] { grouped({4, 5}, {5, 6}, {.column_sums = dense({6}, DType::f32)}); },
                is_refused_with<Unsupported>("column_sums", "amax"));
}

TEST(Groups, HaveTheirOffsetsCheckedAtEachRun) {
    // The other tensors have no memory, so a kernel that ran would crash.
    std::array<std::int32_t, 3> ends{};
    const Plan plan = plan_grouped_gemm(dense({4, 5}), dense({3, 5, 6}), Tensor(ends.data(), DType::i32, {3}),
                                        dense({4, 6}));
    const auto running = [&](const std::array<std::int32_t, 3>& values) {
        ends = values;
        return [&] { plan.run(); };
    };
    EXPECT_THAT(running({-1, 2, 4}), is_refused_with("offsets[0] is -1"));
    EXPECT_THAT(running({3, 2, 4}), is_refused_with("offsets[1] is 2", "start, 3"));
    EXPECT_THAT(running({1, 2, 5}), is_refused_with("offsets[2] is 5", "axis, 4"));
}

} // namespace
} // namespace tilework::test
