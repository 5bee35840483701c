// How gates and further outputs become steps and sinks.
#include "api/problem/calls.hpp"

namespace tilework::test {
namespace {

using testing::ElementsAre;

GemmProblem product(const GemmOptions& options) {
    return checked(dense({4, 5}), dense({5, 6}), options).problem;
}

Tensor floats(const Dimensions& shape) {
    return dense(shape, DType::f32);
}

std::vector<std::string> sink_formulas(const GemmProblem& problem) {
    std::vector<std::string> formulas;
    formulas.reserve(problem.epilogue.sinks.size());
    for (const Sink& sink : problem.epilogue.sinks) {
        formulas.push_back(formula(problem.epilogue, sink.step));
    }
    return formulas;
}

TEST(Sinks, ComeBeforeTheOutputsScale) {
    const GemmProblem problem = product({.bias = dense({6}),
                                         .activation = Activation::gelu,
                                         .scale_d = 2,
                                         .preactivation = dense({4, 6}),
                                         .amax = floats({1}),
                                         .row_sums = floats({4}),
                                         .column_sums = floats({6})});
    const std::string result = "gelu((acc0 + x0))";
    EXPECT_EQ(formula(problem), result + "*2");
    EXPECT_THAT(sink_formulas(problem), ElementsAre("(acc0 + x0)", result, result, result));
    EXPECT_THAT(strides(problem.epilogue.sinks.at(2).matrix), ElementsAre(0, 1, 0));
    EXPECT_THAT(strides(problem.epilogue.sinks.at(3).matrix), ElementsAre(0, 0, 1));
}

TEST(Sinks, SumTheOutputsOwnAxesWhenAFactorIsAVector) {
    const GemmProblem problem =
        checked(dense({3, 4, 5}), dense({5}), {.row_sums = floats({3}), .column_sums = floats({4})}).problem;
    // The product's one column is transposed into a row.
    EXPECT_EQ(problem.epilogue.sinks.at(0).kind, Sink::Kind::row_sums);
    EXPECT_THAT(strides(problem.epilogue.sinks.at(0).matrix), ElementsAre(1, 0, 0));
    EXPECT_EQ(problem.epilogue.sinks.at(1).kind, Sink::Kind::column_sums);
    EXPECT_THAT(strides(problem.epilogue.sinks.at(1).matrix), ElementsAre(0, 0, 1));
}

TEST(Sinks, TakeThePreactivationOfAFreeEpilogueFromItsOneActivation) {
    const auto with = [](const Expression& epilogue) {
        return product({.epilogue = epilogue, .preactivation = dense({4, 6})});
    };
    EXPECT_THAT(sink_formulas(with(silu(acc * 2) + exp(acc))), ElementsAre("acc0*2"));
    EXPECT_THAT([&] { with(gelu_grad(acc)); }, is_refused_with("preactivation", "it has 0"));
    EXPECT_THAT([&] { with(relu(acc) * tanh(acc)); }, is_refused_with("it has 2", "exactly one"));
}

TEST(Sinks, MustHaveTheirShapeAndType) {
    EXPECT_THAT([] { product({.preactivation = dense({6})}); },
                is_refused_with("preactivation is a vector of 6", "4×6"));
    EXPECT_THAT([] { product({.amax = floats({2})}); }, is_refused_with("amax", "one element"));
    EXPECT_THAT([] { product({.amax = dense({})}); }, is_refused_with("amax is bf16", "f32 or f64"));
    EXPECT_THAT([] { product({.row_sums = floats({6})}); },
                is_refused_with("row_sums is a vector of 6", "must be 4"));
    EXPECT_THAT([] { checked(dense({2, 4, 5}), dense({5, 6}), {.column_sums = floats({4})}); },
                is_refused_with("must be 2×6, or 6"));
    EXPECT_THAT([] { checked(dense({5}), dense({5}), {.row_sums = floats({})}); },
                is_refused_with("a scalar"));
}

TEST(Sinks, OverlapNothing) {
    const Tensor d = floats({4, 6});
    const Tensor other = floats({6});
    const auto with = [&](const GemmOptions& options) {
        return [&, options] { checked(dense({4, 5}), dense({5, 6}), d, options); };
    };
    const Tensor last(static_cast<float*>(other.data()) + 5, DType::f32, {});
    EXPECT_THAT(with({.preactivation = d}), is_refused_with("the output overlaps preactivation"));
    EXPECT_THAT(with({.amax = last, .column_sums = other}), is_refused_with("amax overlaps column_sums"));
    EXPECT_THAT(with({.bias = other, .column_sums = other}), is_refused_with("column_sums overlaps bias"));
    EXPECT_THAT(with({.scale_a = last, .amax = last}), is_refused_with("amax overlaps scale_a"));
    EXPECT_THAT(with({.row_sums = strided({4}, {0}, DType::f32)}),
                is_refused_with("row_sums overlaps itself"));
}

TEST(Gates, CutEverythingWithTheProductsColumnsInHalves) {
    const Tensor bias = dense({6});
    const Tensor preactivation = dense({4, 6});
    const GemmProblem problem = product({.bias = bias,
                                         .activation = Activation::silu,
                                         .scale_a = dense({4}),
                                         .scale_b = dense({6}),
                                         .gated = true,
                                         .preactivation = preactivation});
    EXPECT_EQ(problem.n(), 3);
    EXPECT_EQ(problem.b.columns, 6);
    EXPECT_EQ(formula(problem), "silu((acc0*x0*x1 + x3))*(acc1*x0*x2 + x4)");
    EXPECT_THAT(sink_formulas(problem), ElementsAre("(acc0*x0*x1 + x3)", "(acc1*x0*x2 + x4)"));
    EXPECT_EQ(problem.epilogue.operands.at(4).data, static_cast<std::int16_t*>(bias.data()) + 3);
    EXPECT_EQ(
        problem.epilogue.sinks.at(1).matrix,
        (detail::Matrix{static_cast<std::int16_t*>(preactivation.data()) + 3, DType::bf16, 4, 3, 6, 1}));
}

TEST(Gates, NeedNoActivationAndAreNeverTransposed) {
    const GemmCall call = checked(dense({4, 5}), dense({5, 6}), dense({3, 4}).transposed(), {.gated = true});
    EXPECT_EQ(formula(call.problem), "acc0*acc1");
    EXPECT_EQ(sizes(call), "1 of 4×3×5");
}

TEST(Gates, RefuseWhatHasNoHalves) {
    EXPECT_THAT([] { product({.epilogue = relu(acc), .gated = true}); },
                is_refused_with("together with gated"));
    EXPECT_THAT([] { product({.bias = dense({3}), .gated = true}); },
                is_refused_with("bias", "the product's 4×6"));
    EXPECT_THAT([] { checked(dense({4, 5}), dense({5, 7}), {.gated = true}); },
                is_refused_with("even number"));
    EXPECT_THAT([] { checked(dense({4, 5}), dense({5, 6}, DType::i4), {.gated = true}); },
                is_refused_with<Unsupported>("inside a byte"));
}

} // namespace
} // namespace tilework::test
