// The rewriter from C++: a graph, its call on tensors, and what each of them refuses.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

using graph::Kind;
using graph::Node;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// relu(x × wᵀ + bias), for any number of rows.
std::vector<Node> layer() {
    const graph::Extent rows(1, {0});
    return {{.kind = Kind::input, .name = "x", .dtype = DType::f32, .shape = {rows, 3}},
            {.kind = Kind::input, .name = "w", .dtype = DType::f32, .shape = {2, 3}},
            {.kind = Kind::input, .name = "bias", .dtype = DType::f32, .shape = {2}},
            {.kind = Kind::dot,
             .name = "dot",
             .inputs = {0, 1},
             .dtype = DType::f32,
             .shape = {rows, 2},
             .contraction = {.a_summed = {1}, .b_summed = {1}}},
            {.kind = Kind::elementwise,
             .name = "sum",
             .inputs = {3, 2},
             .dtype = DType::f32,
             .shape = {rows, 2},
             .function = "add"},
            {.kind = Kind::elementwise,
             .name = "y",
             .inputs = {4},
             .dtype = DType::f32,
             .shape = {rows, 2},
             .function = "relu",
             .is_output = true}};
}

TEST(Rewriter, MakesALayerOneCallThatRuns) {
    const std::vector<Node> nodes = layer();
    const graph::Rewrite result = graph::rewrite(nodes);
    EXPECT_EQ(result.order, (std::vector{0, 1, 2, 3}));
    ASSERT_EQ(result.fusions.size(), 1U);
    EXPECT_EQ(result.fusions[0].inputs[1].order, (graph::Axes{1, 0}));
    EXPECT_THAT(describe(nodes, result),
                HasSubstr("dot: GEMM of s0×3 f32 by 3×2 f32\n  fused after: sum, y\n"));

    const std::array<float, 6> x = {1, 2, 3, -1, -2, -3};
    const std::array<float, 6> w = {1, 1, 1, 0, 0, -1};
    const std::array<float, 2> bias = {1, 2};
    std::array<float, 4> y = {-7, -7, -7, -7};
    const std::array inputs = {Tensor(x.data(), DType::f32, {2, 3}),
                               Tensor(w.data(), DType::f32, {2, 3}).transposed(),
                               Tensor(bias.data(), DType::f32, {1, 2})};
    graph::Call(result.fusions[0].call).plan(inputs, std::array{Tensor(y.data(), DType::f32, {2, 2})}).run();
    EXPECT_EQ(y, (std::array<float, 4>{7, 0, 0, 5}));
}

TEST(Rewriter, LeavesAProductWhoseSymbolsMayDiffer) {
    std::vector<Node> nodes = layer();
    nodes[0].shape[1] = graph::Extent(1, {1});
    const graph::Rewrite result = graph::rewrite(nodes);
    EXPECT_TRUE(result.fusions.empty());
    EXPECT_EQ(describe(nodes, result), "dot: left alone, since its extents are not known to be equal\n");
}

TEST(Rewriter, RefusesAMalformedGraphAndNamesTheNode) {
    const auto expect_refusal = [](const auto& spoil, const char* message) {
        std::vector<Node> nodes = layer();
        spoil(nodes[3]);
        EXPECT_THAT([&] { graph::rewrite(nodes); },
                    ThrowsMessage<InvalidArgument>(AllOf(HasSubstr("node 3 (dot): "), HasSubstr(message))));
    };
    expect_refusal([](Node& dot) { dot.inputs = {0, 4}; }, "earlier nodes");
    expect_refusal([](Node& dot) { dot.inputs = {0}; }, "needs 2 inputs");
    expect_refusal([](Node& dot) { dot.contraction.a_summed = {2}; }, "axes below 2");
    expect_refusal([](Node& dot) { dot.contraction.b_batch = {1}; }, "2 different axes");
    expect_refusal([](Node& dot) { dot.contraction.b_summed = {0}; }, "the extents 2 must be 3");
    expect_refusal([](Node& dot) { dot.shape[1] = 5; }, "s0×5 must be s0×2");
}

TEST(FusedCall, RefusesTextThatTheRewriterDoesNotWrite) {
    for (const char* text : {"", "gemm", "gemm 1", "gemm 1; store y0 v0", "gemm 1; v1 relu acc; store y0 v1",
                             "gemm 1; v0 add acc; store y0 v0", "gemm 1; v0 system acc; store y0 v0",
                             "gemm 1; store t0 acc", "gemm 1; store y0 acc.1", "gemm 1; store y0 t999",
                             "gemm 1; stride 2; store y0 acc", "conv 1; store y1 acc; store y0 acc"}) {
        EXPECT_THROW(graph::Call{text}, InvalidArgument) << text;
    }
    EXPECT_THAT([] { const graph::Call call("gemm 2; store y0 acc"); },
                ThrowsMessage<Unsupported>(HasSubstr("version 2")));
}

TEST(FusedCall, RefusesTensorsThatDoNotFit) {
    const graph::Call call("gemm 1; store y1 acc; store y0 acc");
    std::array<float, 16> memory{};
    const auto at = [&](int start, const Dimensions& shape) {
        return Tensor(&memory.at(start), DType::f32, shape);
    };
    const std::array inputs = {at(0, {2, 2}), at(4, {2, 2})};
    const auto refusal = [&](const std::vector<Tensor>& outputs, const char* message) {
        EXPECT_THAT([&] { std::ignore = call.plan(inputs, outputs); },
                    ThrowsMessage<InvalidArgument>(HasSubstr(message)));
    };
    refusal({at(8, {2, 2})}, "it needs 2 and 2");
    refusal({at(8, {2, 2}), at(12, {2})}, "a further output is a vector of 2; it must be 2×2");
    refusal({at(8, {2, 2}), at(10, {2, 2})}, "overlap");
}

} // namespace
} // namespace tilework::test
