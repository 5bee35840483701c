// However a call is cut, its parts add up to the whole. A plain loop stands in for the kernels.
#include "ops/distance/parts.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "api/problem/calls.hpp"

namespace tilework::test {
namespace {

using namespace detail;

template <class Element>
Element& at(const Matrix& matrix, std::int64_t row, std::int64_t column) {
    return static_cast<Element*>(matrix.data)[row * matrix.row_stride + column * matrix.column_stride];
}

/// For rows of one f64, and distances in f64.
class PlainLoop final : public DistanceKernel {
public:
    void run(const DistanceProblem& problem, Stream /*stream*/, void* /*workspace*/) const override {
        first_of_y.push_back(at<double>(problem.y, 0, 0));
        const double sign = problem.metric == Metric::inner_product ? -1 : 1;
        for (std::int64_t i = 0; i < problem.m(); ++i) {
            std::vector<std::tuple<bool, double, std::int64_t>> found;
            for (std::int64_t j = 0; j < problem.n(); ++j) {
                const double x = at<double>(problem.x, i, 0);
                const double y = at<double>(problem.y, j, 0);
                const double key = sign < 0 ? -x * y : std::abs(x - y);
                if (!problem.indices) {
                    at<double>(problem.distances, i, j) = key;
                } else if (!problem.filter || keeps(*problem.filter, i, j)) {
                    found.emplace_back(std::isnan(key), std::isnan(key) ? 0 : key, j);
                }
            }
            std::ranges::sort(found);
            found.resize(static_cast<std::size_t>(problem.neighbours()), {false, INFINITY, -1});
            for (std::int64_t column = 0; const auto& [is_nan, key, index] : found) {
                at<double>(problem.distances, i, column) = is_nan ? NAN : sign * key;
                at<std::int64_t>(problem.indices.value_or(Matrix{}), i, column++) = index;
            }
        }
    }

    mutable std::vector<double> first_of_y;

private:
    static bool keeps(const RowFilter& filter, std::int64_t i, std::int64_t j) {
        const std::int64_t place = filter.first + i * filter.row_stride + j * filter.column_stride;
        const auto* bytes = static_cast<const std::uint8_t*>(filter.values.data);
        EXPECT_TRUE(!filter.in_bits || place / 8 < filter.values.columns);
        return filter.in_bits ? (bytes[place / 8] >> place % 8) % 2 != 0 : bytes[place] != 0;
    }
};

class DistanceParts : public testing::Test {
protected:
    static constexpr std::int64_t m = 5;
    static constexpr std::int64_t n = 37;

    DistanceParts() {
        // Ties, distances that only f64 tells apart, and those that sort last.
        for (std::size_t row = 0; row < y.size(); ++row) {
            y[row] = static_cast<double>(row % 7) - static_cast<double>(row % 2 * row) * 1e-12;
        }
        y[3] = y[20] = NAN;
        y[30] = INFINITY;
        std::minstd_rand random(1); // NOLINT(cert-msc*,bugprone-random-generator-seed): it must repeat.
        std::ranges::generate(bytes,
                              [&] { return static_cast<std::uint8_t>(random() % 3 == 0 ? 0 : random()); });
    }

    void run(const DistanceCall& call, Partition partition, std::optional<Device> device) {
        std::ranges::fill(distances, -7);
        std::ranges::fill(indices, -7);
        DistanceInParts(partition, {loop, loop, loop, loop}, device).run(call, nullptr, nullptr);
    }

    void expect_every_cut_to_agree(const DistanceCall& call) {
        loop->run(call.problem, nullptr, nullptr);
        const auto expected_distances = distances;
        const auto expected_indices = indices;
        for (const Partition partition : {Partition{m, n}, {2, n}, {m, 16}, {3, 9}, {1, 1}}) {
            for (const std::optional<Device> device :
                 {std::optional<Device>(), {Device{DeviceKind::emu, 0}}}) {
                SCOPED_TRACE(text(partition.rows, "×", partition.columns, device ? ", streamed" : ""));
                run(call, partition, device);
                EXPECT_THAT(distances,
                            testing::Pointwise(testing::NanSensitiveDoubleEq(), expected_distances));
                EXPECT_EQ(indices, expected_indices);
            }
        }
    }

    /// The outputs are column-major, with gaps.
    DistanceCall search(std::int64_t k, const DistanceOptions& options) {
        return check_knn(queries, data, Tensor(distances.data(), DType::f64, {m, k}, {1, m + 1}, {}),
                         Tensor(indices.data(), DType::i64, {m, k}, {1, m + 1}, {}), options);
    }

    std::vector<double> x = {0, 2.5, -1, 6, 3};
    std::vector<double> y = std::vector<double>(n);
    std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(2 * m * n);
    std::vector<double> distances = std::vector<double>(256, -7);
    std::vector<std::int64_t> indices = std::vector<std::int64_t>(256, -7);
    Tensor queries{x.data(), DType::f64, {m, 1}};
    Tensor data{y.data(), DType::f64, {n, 1}};
    std::shared_ptr<PlainLoop> loop = std::make_shared<PlainLoop>();
};

TEST_F(DistanceParts, PairwiseDistancesLandInAnOutputWithGaps) {
    expect_every_cut_to_agree(check_pairwise_distance(
        queries, data, Tensor(distances.data(), DType::f64, {m, n}, {n + 3, 1}, {}), {}));
}

TEST_F(DistanceParts, NeighboursKeepTheirOrderUpToNaNAndMissingOnes) {
    for (const std::int64_t k : {std::int64_t{4}, n + 3}) {
        expect_every_cut_to_agree(search(k, {}));
        expect_every_cut_to_agree(search(k, {.metric = Metric::inner_product}));
    }
}

TEST_F(DistanceParts, FiltersAreCutAtAnyBit) {
    using enum Filter::Kind;
    for (const Filter& filter : {Filter{bitset, {bytes.data(), DType::i32, {2}}},
                                 {bitmap, {bytes.data(), DType::u8, {(m * n + 7) / 8}}},
                                 {bitmap, {bytes.data(), DType::i32, {m, 2}}},
                                 {mask, {bytes.data() + n, DType::u8, {n}, {-1}, {}}},
                                 {mask, {bytes.data(), DType::u8, {m, n}, {2, 2 * m}, {}}}}) {
        SCOPED_TRACE(to_string(filter.values.shape()));
        expect_every_cut_to_agree(search(n, {.filter = filter}));
    }
}

TEST_F(DistanceParts, EachPartOfTheLargerOperandIsFinishedBeforeTheNext) {
    run(search(1, {}), {3, 16}, Device{DeviceKind::emu, 0});
    EXPECT_THAT(loop->first_of_y, testing::ElementsAre(y[0], y[0], y[16], y[16], y[32], y[32]));
}

TEST(DistanceProblems, AColumnMajorOutputSwapsTheRowsOfASymmetricMetric) {
    const auto rows_of_x = [](Metric metric) {
        return check_pairwise_distance(dense({3, 8}), dense({5, 8}), strided({3, 5}, {1, 3}, DType::f32),
                                       {.metric = metric})
            .problem.m();
    };
    EXPECT_EQ(rows_of_x(Metric::cosine), 5);
    EXPECT_EQ(rows_of_x(Metric::kl_divergence), 3);
}

TEST(DistanceProblems, PowersShareAFormWhileTheirTypeIsTheSameAndSomeAreOtherMetrics) {
    const auto with_power = [](double p) {
        return check_pairwise_distance(dense({3, 8}), dense({5, 8}), dense({3, 5}, DType::f32),
                                       {.metric = Metric::minkowski, .p = p});
    };
    EXPECT_EQ(with_power(1).problem.metric, Metric::cityblock);
    EXPECT_EQ(with_power(2).problem.metric, Metric::euclidean);
    EXPECT_EQ(with_power(INFINITY).problem.metric, Metric::chebyshev);
    EXPECT_EQ(with_power(3).form(), with_power(0.5).form());
    EXPECT_NE(with_power(3).form(), with_power(30).form());
}

TEST(DistanceProblems, FiltersOfAnotherLayoutHaveAnotherForm) {
    const auto form_with = [](Filter::Kind kind, const Dimensions& shape) {
        return check_knn(dense({2, 8}), dense({12, 8}), dense({2, 1}, DType::f32), dense({2, 1}, DType::i64),
                         {.filter = Filter{kind, dense(shape, DType::u8)}})
            .form();
    };
    using enum Filter::Kind;
    EXPECT_EQ((std::set{form_with(bitset, {12}), form_with(bitmap, {12}), form_with(bitmap, {2, 12}),
                        form_with(mask, {12}), form_with(mask, {2, 12})})
                  .size(),
              5U);
}

} // namespace
} // namespace tilework::test
