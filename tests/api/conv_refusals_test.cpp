// A bad call for a convolution gets a message that names the cause, and its output is not touched.
#include "support/guarded_matrix.hpp"
#include "support/refusal.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

using enum DType;

/// Starts from a good call of 4 channels to 6 with 3×3 taps, which each test spoils in one way.
class ConvRefusals : public testing::Test {
protected:
    void TearDown() override { EXPECT_TRUE(outputs.is_untouched()); }

    [[nodiscard]] Tensor input(const Dimensions& shape, DType dtype = f32) const {
        return {inputs.tensor().data(), dtype, shape};
    }

    [[nodiscard]] Tensor output(const Dimensions& shape, DType dtype = f32) const {
        return {outputs.tensor().data(), dtype, shape};
    }

    [[nodiscard]] auto convolving(const ConvOptions& options = {}) const {
        return [this, options] { conv(x, w, y, options); };
    }

    GuardedMatrix inputs{Device{}, f32, 1, 1024, all(1)};
    GuardedMatrix outputs{Device{}, f32, 1, 1024};
    Tensor x = input({2, 4, 5, 7});
    Tensor w = input({6, 4, 3, 3});
    Tensor y = output({2, 6, 3, 5});
};

TEST_F(ConvRefusals, RanksMustAgree) {
    x = input({5, 7});
    EXPECT_THAT(convolving(), is_refused_with("conv: x is 5×7", "needs 4 axes, or 3 without a batch"));
    w = input({6, 4});
    EXPECT_THAT(convolving(), is_refused_with("w is 6×4", "one to three of taps"));
    w = input({1, 1, 1, 1, 1, 1});
    EXPECT_THAT(convolving(), is_refused_with("one to three of taps"));
}

TEST_F(ConvRefusals, ChannelsMustFitTheFilterAndTheGroups) {
    EXPECT_THAT(convolving({.groups = 2}), is_refused_with("x has 4 channels", "with 2 groups needs 8"));
    EXPECT_THAT(convolving({.groups = 4}), is_refused_with("multiple of the 4 groups"));
    EXPECT_THAT(convolving({.groups = 0}), is_refused_with("groups is 0"));
    EXPECT_THAT(convolving({.transposed = true}), is_refused_with("x has 4 channels", "needs 6"));
    x = input({2, 5, 7, 4});
    EXPECT_THAT(convolving(), is_refused_with("x has 5 channels", "Are they last?"));
}

TEST_F(ConvRefusals, TheGeometryHasOneValueOrOneForEachAxisWithinItsRange) {
    EXPECT_THAT(convolving({.stride = {1, 1, 1}}), is_refused_with("stride has 3 values", "or 2"));
    EXPECT_THAT(convolving({.stride = {1, 0}}), is_refused_with("stride is 0"));
    EXPECT_THAT(convolving({.padding = {-1}}), is_refused_with("padding is -1"));
    EXPECT_THAT(convolving({.dilation = {0}}), is_refused_with("dilation is 0"));
    EXPECT_THAT(convolving({.padding_after = {0, -1}}), is_refused_with("padding_after is -1"));
    EXPECT_THAT(convolving({.padding = {std::int64_t{1} << 62}}), is_refused_with("to 2^30"));
}

TEST_F(ConvRefusals, AWindowMustFitAndHaveTaps) {
    EXPECT_THAT(convolving({.dilation = {3}}), is_refused_with("a window spans 7 pixels", "there are 5"));
    w = input({6, 4, 0, 3});
    EXPECT_THAT(convolving(), is_refused_with("at least one tap"));
    EXPECT_THAT([] { conv_shape({1, 1, 8}, {1, 1, std::int64_t{1} << 40}, {.dilation = {1 << 30}}); },
                is_refused_with("past 2^56"));
}

TEST_F(ConvRefusals, OutputPaddingIsForTransposedOnesAndLessThanTheStride) {
    EXPECT_THAT(convolving({.output_padding = {1}}), is_refused_with("only for a transposed"));
    w = input({4, 6, 3, 3});
    EXPECT_THAT(convolving({.stride = {2}, .transposed = true, .output_padding = {2}}),
                is_refused_with("output_padding is 2", "less than the stride"));
    EXPECT_THAT(convolving({.padding = {4}, .transposed = true}), is_refused_with("leaves nothing"));
}

TEST_F(ConvRefusals, EachDirectionNamesTheTensorThatDoesNotFit) {
    EXPECT_THAT(convolving({.padding = {1}}), is_refused_with("the output is 2×6×3×5", "is 2×6×5×7"));
    const Tensor dy = input({2, 6, 3, 5});
    EXPECT_THAT([&] { conv_backward_data(dy, w, output({2, 4, 5, 8})); },
                is_refused_with("conv_backward_data: dy is 2×6×3×5", "is 2×6×3×6"));
    EXPECT_THAT([&] { conv_backward_weight(dy, x, output({6, 2, 3, 3})); },
                is_refused_with("conv_backward_weight: ", "dw needs 2"));
}

TEST_F(ConvRefusals, InputsHaveOneTypeThatIsSupported) {
    w = input(w.shape(), f16);
    EXPECT_THAT(convolving(), is_refused_with("x is f32 and w is f16"));
    x = input(x.shape(), e4m3);
    w = input(w.shape(), e4m3);
    EXPECT_THAT(convolving(), is_refused_with<Unsupported>("x is e4m3", "f16, bf16, f32 and f64"));
    EXPECT_THAT(
        [&] { conv_backward_weight(input(y.shape(), i8), input(x.shape(), i8), output(w.shape(), i32)); },
        is_refused_with<Unsupported>("dy is i8"));
}

TEST_F(ConvRefusals, AnI32OutputNeedsIntegers) {
    y = output(y.shape(), i32);
    EXPECT_THAT(convolving(), is_refused_with("an i32 output needs inputs of i8 or u8"));
}

TEST_F(ConvRefusals, TheBiasAndOperandsMustFitTheOutput) {
    EXPECT_THAT(convolving({.bias = input({4})}),
                is_refused_with("bias is a vector of 4", "must be a vector of 6"));
    EXPECT_THAT(convolving({.epilogue = acc + Expression(input({6}), "scale")}),
                is_refused_with("scale is a vector of 6", "does not broadcast", "Is it for channels?"));
    EXPECT_THAT(convolving({.activation = Activation::relu, .epilogue = acc * 2}),
                is_refused_with("together with an activation"));
    EXPECT_THAT([&] { conv_backward_weight(input(y.shape()), x, output(w.shape()), {.bias = input({6})}); },
                is_refused_with("takes no bias"));
}

TEST_F(ConvRefusals, TheOutputOverlapsNothingButAnOperandThatIsExactlyIt) {
    EXPECT_THAT(convolving({.epilogue = acc + output({6, 3, 5})}), is_refused_with("overlap"));
    x = output(x.shape());
    EXPECT_THAT(convolving(), is_refused_with("overlap"));
    x = input(x.shape());
    y = Tensor(y.data(), f32, y.shape(), {0, 15, 5, 1}, {});
    EXPECT_THAT(convolving(), is_refused_with("the output"));
}

TEST_F(ConvRefusals, TensorsNeedMemory) {
    w = Tensor(nullptr, f32, w.shape());
    EXPECT_THAT(convolving(), is_refused_with("w", "null"));
}

TEST_F(ConvRefusals, APlanRunsOnlyItsOwnDirectionAndGeometry) {
    const Plan plan = plan_conv(x, w, y, {.padding = {1, 0}, .dilation = {2, 1}});
    EXPECT_THAT([&] { conv(plan, x, w, y); }, is_refused_with("plan"));
    EXPECT_THAT(
        [&] {
            conv_backward_data(plan, input(y.shape()), w, output(x.shape()),
                               {.padding = {1, 0}, .dilation = {2, 1}});
        },
        is_refused_with("plan"));
    EXPECT_THAT(convolving({.kernel = "winograd"}), is_refused_with("'winograd'"));
}

} // namespace
} // namespace tilework::test
