// A bad call for distances or neighbours gets a message that names the cause, and its outputs are not
// touched.
#include <cmath>

#include "support/guarded_matrix.hpp"
#include "support/refusal.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

using enum Filter::Kind;

/// Starts from good calls on 4 and 20 rows of 6, which each test spoils in one way.
class DistanceRefusals : public testing::Test {
protected:
    void TearDown() override { EXPECT_TRUE(output.is_untouched()); }

    [[nodiscard]] Tensor input(const Dimensions& shape, DType dtype = DType::f32, Device device = {}) const {
        return {inputs.tensor().data(), dtype, shape, device};
    }

    [[nodiscard]] Tensor in_output(std::size_t byte, const Dimensions& shape,
                                   DType dtype = DType::f32) const {
        return {static_cast<std::byte*>(output.tensor().data()) + byte, dtype, shape};
    }

    [[nodiscard]] auto pairwise(const DistanceOptions& options = {}) const {
        return [this, options] { pairwise_distance(x, y, d, options); };
    }

    [[nodiscard]] auto searching(const DistanceOptions& options = {}) const {
        return [this, options] { knn(x, y, distances, indices, options); };
    }

    [[nodiscard]] auto filtering(Filter::Kind kind, const Tensor& values) const {
        return searching({.filter = Filter{kind, values}});
    }

    GuardedMatrix inputs{Device{}, DType::f32, 1, 1024, all(1)};
    GuardedMatrix output{Device{}, DType::f32, 1, 1024};
    Tensor x = input({4, 6});
    Tensor y = input({20, 6});
    Tensor d = in_output(0, {4, 20});
    Tensor distances = in_output(0, {4, 3});
    Tensor indices = in_output(48, {4, 3}, DType::i64);
};

TEST_F(DistanceRefusals, RowsMustBeMatricesOfOneLengthAndType) {
    y = input({6, 20});
    EXPECT_THAT(pairwise(), is_refused_with("pairwise_distance: x is 4×6 and y is 6×20", "Is y transposed?"));
    y = input({6});
    EXPECT_THAT(searching(), is_refused_with("knn: queries is 4×6 and data is a vector of 6", "matrices"));
    y = input({20, 6}, DType::f16);
    EXPECT_THAT(searching(), is_refused_with("queries is f32 and data is f16"));
    x = y = input({4, 6}, DType::i64);
    EXPECT_THAT(pairwise(), is_refused_with<Unsupported>("x is i64", "f16, bf16, f32, f64, i8 and u8"));
}

TEST_F(DistanceRefusals, OutputsMustHaveTheirShapesAndTypes) {
    d = d.transposed();
    EXPECT_THAT(pairwise(), is_refused_with("the output is 20×4", "must be 4×20"));
    d = in_output(0, {4, 20}, DType::f64);
    EXPECT_THAT(pairwise(), is_refused_with("the output is f64", "must be f32"));
    indices = in_output(48, {4, 2}, DType::i64);
    EXPECT_THAT(searching(), is_refused_with("distances is 4×3 and indices is 4×2"));
    indices = in_output(48, {4, 3}, DType::i32);
    EXPECT_THAT(searching(), is_refused_with("indices is i32", "must be i64"));
    distances = in_output(0, {4, 3}, DType::f16);
    EXPECT_THAT(searching(), is_refused_with("distances is f16", "f32 or f64"));
}

TEST_F(DistanceRefusals, OptionsMustMakeSense) {
    for (const double p : {0.0, -1.0, std::nan("")}) {
        EXPECT_THAT(pairwise({.metric = Metric::minkowski, .p = p}), is_refused_with("p is", "above 0"));
    }
    EXPECT_THAT(searching({.precision = Precision::tf32}),
                is_refused_with("precision is tf32", "tf32x3 or f32"));
    EXPECT_THAT(pairwise({.filter = Filter{mask, input({20}, DType::u8)}}), is_refused_with("only knn"));
    EXPECT_THAT(searching({.device = Device{}, .target = "sm_90a"}),
                is_refused_with("knn: give a device or a target"));
    EXPECT_THAT(pairwise({.kernel = "nothing"}),
                is_refused_with("pairwise_distance: no kernel", "'nothing'"));
}

TEST_F(DistanceRefusals, AFilterMustCoverTheRows) {
    EXPECT_THAT(filtering(bitset, input({2}, DType::u8)), is_refused_with("needs 20 bits, and this has 16"));
    EXPECT_THAT(filtering(bitmap, input({2}, DType::i32)), is_refused_with("needs 4×20 bits"));
    EXPECT_THAT(filtering(bitmap, input({4, 2}, DType::u8)), is_refused_with("20 bits in each row"));
    EXPECT_THAT(filtering(bitmap, input({3, 8}, DType::u8)), is_refused_with("each of the 4 queries"));
    EXPECT_THAT(filtering(bitset, input({4, 8}, DType::u8)), is_refused_with("must be a vector"));
    EXPECT_THAT(filtering(bitset, input({20})), is_refused_with("of f32", "u8 or i32"));
    EXPECT_THAT(filtering(bitset, Tensor(x.data(), DType::u8, {3}, {2}, {})),
                is_refused_with("contiguous", "strides 2"));
    EXPECT_THAT(filtering(mask, input({21}, DType::u8)), is_refused_with("a vector of 20 or 4×20"));
    EXPECT_THAT(filtering(mask, input({20}, DType::i32)), is_refused_with("a mask must be u8"));
}

TEST_F(DistanceRefusals, OutputsMayOverlapNothing) {
    EXPECT_THAT(filtering(mask, in_output(140, {20}, DType::u8)),
                is_refused_with("knn: indices overlaps the filter"));
    y = in_output(44, {20, 6});
    EXPECT_THAT(pairwise(), is_refused_with("pairwise_distance: the output overlaps y"));
    EXPECT_THAT(searching(), is_refused_with("distances overlaps data"));
    indices = in_output(40, {4, 3}, DType::i64);
    EXPECT_THAT(searching(), is_refused_with("distances overlaps indices"));
    d = Tensor(d.data(), DType::f32, {4, 20}, {19, 1}, {});
    EXPECT_THAT(pairwise(), is_refused_with("the output overlaps itself"));
}

TEST_F(DistanceRefusals, TensorsMustBeAlignedAndOnOneDevice) {
    const Device gpu = parse_device("cuda:0");
    EXPECT_THAT(filtering(mask, input({20}, DType::u8, gpu)),
                is_refused_with("queries is on cpu and the filter is on cuda:0"));
    indices = in_output(52, {4, 3}, DType::i64);
    EXPECT_THAT(searching(), is_refused_with("indices starts at", "aligned to 8 bytes"));
    y = Tensor(nullptr, DType::f32, {20, 6});
    EXPECT_THAT(pairwise(), is_refused_with("y is 20×6 but its data pointer is null"));
}

TEST(MetricNames, EachParsesToItselfAndCaseTellsCuvsFromScipy) {
    for (int number = 0; number <= static_cast<int>(Metric::russellrao_product); ++number) {
        EXPECT_EQ(parse_metric(name(static_cast<Metric>(number))), static_cast<Metric>(number));
    }
    EXPECT_EQ(parse_metric("L2Expanded"), Metric::sqeuclidean);
    EXPECT_EQ(parse_metric("JensenShannon"), Metric::jensenshannon_unnormalised);
    EXPECT_EQ(parse_metric("js"), Metric::jensenshannon);
    EXPECT_THAT([] { parse_metric(""); }, is_refused_with("unknown metric ''", "cityblock"));
}

} // namespace
} // namespace tilework::test
