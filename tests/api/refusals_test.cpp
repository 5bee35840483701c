// A bad GEMM call gets a message that names the cause, and its output is not touched.
#include "support/guarded_matrix.hpp"
#include "support/refusal.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

/// Starts from a good 4×6 by 6×8 call in f32, which each test spoils in one way.
class Refusals : public testing::Test {
protected:
    void TearDown() override { EXPECT_TRUE(output.is_untouched()); }

    [[nodiscard]] Tensor input(const Dimensions& shape, DType dtype = DType::f32, Device device = {}) const {
        return {inputs.tensor().data(), dtype, shape, device};
    }

    [[nodiscard]] auto calling(const GemmOptions& options = {}) const {
        return [this, options] { gemm(a, b, d, options); };
    }

    GuardedMatrix inputs{Device{}, DType::f32, 1, 1024, all(1)};
    GuardedMatrix output{Device{}, DType::f32, 4, 8};
    Tensor a = input({4, 6});
    Tensor b = input({6, 8});
    Tensor d = output.tensor();
};

TEST_F(Refusals, InnerExtentsMustAgree) {
    b = input({5, 8});
    EXPECT_THAT(calling(), is_refused_with("a is 4×6 and b is 5×8", "a's columns must equal b's rows"));
}

TEST_F(Refusals, AFactorThatFitsTransposedGetsAHint) {
    b = input({8, 6});
    EXPECT_THAT(calling(), is_refused_with("Is b transposed?"));
    a = input({6, 4});
    b = input({6, 8});
    EXPECT_THAT(calling(), is_refused_with("Is a transposed?"));
}

TEST_F(Refusals, I64IsOnlyForIndices) {
    const Tensor wide = input({8}, DType::i64);
    const auto as_operand = is_refused_with<Unsupported>("is i64, which is only for indices");
    EXPECT_THAT(calling({.beta = 1, .c = wide}), as_operand);
    EXPECT_THAT(calling({.bias = wide}), as_operand);
    EXPECT_THAT(calling({.epilogue = acc + wide}), as_operand);
    EXPECT_THAT(calling({.scale_a = input({}, DType::i64)}), as_operand);
    EXPECT_THAT(calling({.scale_b = wide}), as_operand);
    EXPECT_THAT(calling({.scale_d = wide}), as_operand);
    EXPECT_THAT(calling({.column_sums = wide}), is_refused_with("column_sums is i64"));
    EXPECT_THAT(calling({.preactivation = input({4, 8}, DType::i64)}),
                is_refused_with<Unsupported>("preactivation is i64"));
    a = input({4, 6}, DType::i8);
    b = input({6, 8}, DType::i8);
    d = input({4, 8}, DType::i64);
    EXPECT_THAT(calling(), is_refused_with<Unsupported>("the output is i64"));
    a = input({4, 6}, DType::i64);
    EXPECT_THAT(calling(), is_refused_with<Unsupported>("a is i64 and b is i8"));
}

TEST_F(Refusals, AFactorNeedsAnAxis) {
    a = input({});
    EXPECT_THAT(calling(), is_refused_with("a is a scalar", "at least one axis"));
}

TEST_F(Refusals, TheOutputMustHaveTheProductsShape) {
    d = d.transposed();
    EXPECT_THAT(calling(), is_refused_with("the output is 8×4", "a × b is 4×8"));
}

TEST_F(Refusals, FactorsMustHaveOneType) {
    b = input({6, 8}, DType::bf16);
    EXPECT_THAT(calling(), is_refused_with("a is f32 and b is bf16"));
}

TEST_F(Refusals, TypesWithoutAKernelAreUnsupported) {
    EXPECT_THAT(calling({.bias = input({8}, DType::i4)}), is_refused_with<Unsupported>("bias is i4"));
    a = input({4, 6}, DType::i32);
    b = input({6, 8}, DType::i32);
    EXPECT_THAT(calling(), is_refused_with<Unsupported>("a is i32", "f16, bf16, f32 and f64"));
}

TEST_F(Refusals, NumbersOutsideTheEnumsAreUnknown) {
    EXPECT_THAT(calling({.activation = static_cast<Activation>(99)}),
                is_refused_with("unknown activation", "99"));
    EXPECT_THAT(calling({.bias = input({8}, static_cast<DType>(99))}), is_refused_with("unknown type", "99"));
}

TEST_F(Refusals, PointersMustBePresentAndAlignedToTheirElements) {
    a = Tensor(nullptr, DType::f32, {4, 6});
    EXPECT_THAT(calling(), is_refused_with("a is 4×6", "null"));
    a = Tensor(static_cast<char*>(b.data()) + 2, DType::f32, {4, 6});
    EXPECT_THAT(calling(), is_refused_with("a starts at", "aligned to 4 bytes"));
}

TEST_F(Refusals, TensorsMustShareADevice) {
    const Device gpu{DeviceKind::cuda, 0};
    EXPECT_THAT(calling({.bias = input({8}, DType::f32, gpu)}),
                is_refused_with("a is on cpu and bias is on cuda:0"));
    b = input({6, 8}, DType::f32, gpu);
    EXPECT_THAT(calling(), is_refused_with("a is on cpu and b is on cuda:0"));
}

TEST_F(Refusals, TensorsOnAGpuDoNotMoveToAnotherDevice) {
    const Device gpu{DeviceKind::cuda, 0};
    a = input({4, 6}, DType::f32, gpu);
    b = input({6, 8}, DType::f32, gpu);
    d = Tensor(d.data(), DType::f32, {4, 8}, gpu);
    EXPECT_THAT(calling({.device = Device{}}), is_refused_with("tensors are on cuda:0", "names cpu"));
}

TEST_F(Refusals, OperandsMustBroadcastToTheOutput) {
    EXPECT_THAT(calling({.bias = input({4})}), is_refused_with("bias is a vector of 4", "4×8"));
    EXPECT_THAT(calling({.beta = 1, .c = input({8, 4})}), is_refused_with("c is 8×4", "4×8"));
    EXPECT_THAT(calling({.beta = 0, .c = input({8, 4})}), is_refused_with("c is 8×4", "4×8"));
    EXPECT_THAT(calling({.epilogue = acc + input({2, 4, 8})}), is_refused_with("an operand is 2×4×8"));
}

TEST_F(Refusals, AnOperandOfATextIsCalledByItsName) {
    const Expression epilogue = parse_epilogue("acc + residual", {{"residual", input({3, 8})}});
    EXPECT_THAT(calling({.epilogue = epilogue}), is_refused_with("residual is 3×8"));
}

TEST_F(Refusals, BetaNeedsC) {
    EXPECT_THAT(calling({.beta = 0.5}), is_refused_with("beta is 0.5", "no c"));
}

TEST_F(Refusals, NoShorthandIsDroppedInFavourOfAnEpilogue) {
    for (GemmOptions options : std::vector<GemmOptions>{{.alpha = 2},
                                                        {.beta = 1},
                                                        {.c = input({4, 8})},
                                                        {.bias = input({8})},
                                                        {.activation = Activation::relu}}) {
        options.epilogue = acc + 1;
        EXPECT_THAT(calling(options), is_refused_with("together with", "write them into the epilogue"));
    }
}

TEST_F(Refusals, AKernelMustExist) {
    EXPECT_THAT(calling({.kernel = "no_such_kernel"}),
                is_refused_with("'no_such_kernel'", plan_gemm(a, b, d).kernel()));
}

TEST_F(Refusals, ATargetMustExistAndExcludesADevice) {
    EXPECT_THAT(calling({.target = "sm_90"}), is_refused_with("unknown target 'sm_90'", "sm_90a"));
    EXPECT_THAT(calling({.device = Device{}, .target = "sm_90a"}), is_refused_with("a device or a target"));
}

TEST_F(Refusals, APlanRunsOnlyCallsOfItsOwnForm) {
    const Plan plan = plan_gemm(a, b, d, {.alpha = 2});
    const auto rebinding = [&](const Tensor& left, const Tensor& right, const GemmOptions& options) {
        return [=, this] { gemm(plan, left, right, d, options); };
    };
    const auto is_another_form = is_refused_with("the plan was made for other");
    const Tensor shifted(static_cast<float*>(a.data()) + 1, DType::f32, {4, 6});
    EXPECT_THAT(rebinding(input({4, 7}), input({7, 8}), {.alpha = 2}), is_another_form);
    EXPECT_THAT(rebinding(input({6, 4}).transposed(), b, {.alpha = 2}), is_another_form);
    EXPECT_THAT(rebinding(input({4, 6}, DType::f16), input({6, 8}, DType::f16), {.alpha = 2}),
                is_another_form);
    EXPECT_THAT(rebinding(shifted, b, {.alpha = 2}), is_another_form);
    EXPECT_THAT(rebinding(a, b, {.epilogue = acc + 2}), is_another_form);
    EXPECT_THAT(rebinding(a, b, {.alpha = 2, .kernel = "other"}), is_refused_with("another kernel"));
    EXPECT_THAT(rebinding(a, b, {.alpha = 2, .device = Device{DeviceKind::cuda, 0}}),
                is_refused_with("made for cpu", "cuda:0"));
}

TEST_F(Refusals, APlanChecksNewTensorsForOverlap) {
    const Plan plan = plan_gemm(a, b, d);
    EXPECT_THAT([&] { gemm(plan, Tensor(d.data(), DType::f32, {4, 6}), b, d); },
                is_refused_with("overlaps a"));
}

} // namespace
} // namespace tilework::test
