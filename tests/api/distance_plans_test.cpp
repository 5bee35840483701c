// Plans for distances and neighbours, and host tensors that run in parts.
#include <algorithm>
#include <stdexcept>

#include "support/guarded_matrix.hpp"
#include "support/refusal.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

/// Rows of small integers, with many equal distances between them.
class Points {
public:
    Points(std::int64_t m, std::int64_t n, std::int64_t k)
        : x_(rows(m, k, 3)), y_(rows(n, k, 5)), m_(m), n_(n), k_(k) {}

    [[nodiscard]] Tensor x() const { return {x_.data(), DType::u8, {m_, k_}}; }
    [[nodiscard]] Tensor y() const { return {y_.data(), DType::u8, {n_, k_}}; }

    /// With a gap after each row.
    [[nodiscard]] std::vector<float> distances(DistanceOptions options) const {
        options.metric = Metric::sqeuclidean;
        std::vector<float> d(static_cast<std::size_t>(m_ * (n_ + 1)), -7);
        pairwise_distance(x(), y(), Tensor(d.data(), DType::f32, {m_, n_}, {n_ + 1, 1}, {}), options);
        return d;
    }

    [[nodiscard]] std::pair<std::vector<float>, std::vector<std::int64_t>>
    nearest(DistanceOptions options) const {
        constexpr std::int64_t count = 5;
        options.metric = Metric::sqeuclidean;
        std::vector<float> d(static_cast<std::size_t>(m_ * count), -7);
        std::vector<std::int64_t> indices(d.size(), -7);
        knn(x(), y(), Tensor(d.data(), DType::f32, {m_, count}),
            Tensor(indices.data(), DType::i64, {m_, count}), options);
        return {d, indices};
    }

private:
    static std::vector<std::uint8_t> rows(std::int64_t count, std::int64_t k, std::size_t step) {
        std::vector<std::uint8_t> values(static_cast<std::size_t>(count * k));
        for (std::size_t index = 0; index < values.size(); ++index) {
            values[index] = static_cast<std::uint8_t>(index * step % 251 % 7);
        }
        return values;
    }

    std::vector<std::uint8_t> x_;
    std::vector<std::uint8_t> y_;
    std::int64_t m_;
    std::int64_t n_;
    std::int64_t k_;
};

/// Notes what a call reports, and expects it to rise in several steps from 0 to 1.
class Reports {
public:
    [[nodiscard]] std::function<void(double)> callback() {
        return [this](double done) { shares_.push_back(done); };
    }

    void expect_several() {
        ASSERT_GT(shares_.size(), 2U);
        EXPECT_EQ(std::ranges::adjacent_find(shares_, std::greater_equal()), shares_.end());
        EXPECT_EQ(shares_.front(), 0);
        EXPECT_EQ(shares_.back(), 1);
        shares_.clear();
    }

private:
    std::vector<double> shares_;
};

/// Far apart, and never touched.
Tensor imaginary(std::uintptr_t number, DType dtype, const Dimensions& shape) {
    return {reinterpret_cast<const void*>(number << 44U), dtype, shape}; // NOLINT(performance-no-int-to-ptr)
}

TEST(DistancePlans, APlanRunsOnWhatItsTensorsThenHold) {
    const GuardedMatrix x(Device{}, DType::f32, 3, 4, all(1));
    const GuardedMatrix y(Device{}, DType::f32, 5, 4, all(3));
    const GuardedMatrix d(Device{}, DType::f32, 3, 5);
    const Plan plan =
        plan_pairwise_distance(x.tensor(), y.tensor(), d.tensor(), {.metric = Metric::cityblock});
    EXPECT_TRUE(d.is_untouched());
    y.overwrite(all(6));
    plan.run();
    EXPECT_TRUE(d.holds(all(20)));
    const Tensor b = y.tensor().transposed();
    EXPECT_THAT([&] { gemm(plan, x.tensor(), b, d.tensor()); },
                is_refused_with("gemm: the plan was made for pairwise_distance"));
}

TEST(DistancePlans, APlanTakesOtherTensorsButNoOtherMetric) {
    const GuardedMatrix x(Device{}, DType::f32, 3, 4, all(1));
    const GuardedMatrix y(Device{}, DType::f32, 5, 4, all(3));
    const GuardedMatrix d(Device{}, DType::f32, 3, 5);
    std::vector<std::int64_t> indices(15, -7);
    const Tensor found(indices.data(), DType::i64, {3, 5});
    const Plan pairwise = plan_pairwise_distance(x.tensor(), y.tensor(), d.tensor());
    const Plan search = plan_knn(x.tensor(), y.tensor(), d.tensor(), found);

    const GuardedMatrix farther(Device{}, DType::f32, 5, 4, all(6));
    pairwise_distance(pairwise, x.tensor(), farther.tensor(), d.tensor());
    EXPECT_TRUE(d.holds(all(10)));
    const GuardedMatrix nearer(Device{}, DType::f32, 5, 4, all(2));
    knn(search, x.tensor(), nearer.tensor(), d.tensor(), found);
    EXPECT_TRUE(d.holds(all(2)));
    EXPECT_EQ(indices.back(), 4);
    EXPECT_THAT([&] { knn(search, x.tensor(), y.tensor(), d.tensor(), found, {.metric = Metric::cosine}); },
                is_refused_with("such as the metric"));
}

TEST(DistancePlans, ASearchRepacksReversedRowsAPartAtATime) {
    constexpr std::int64_t rows = 1 << 20;
    constexpr std::int64_t k = 4096;
    const Tensor reversed(imaginary(2, DType::f16, {}).data(), DType::f16, {rows, k}, {-k, 1}, {});
    const Plan plan =
        plan_knn(imaginary(1, DType::f16, {256, k}), reversed, imaginary(3, DType::f32, {256, 10}),
                 imaginary(4, DType::i64, {256, 10}), {.target = "sm_90a"});
    EXPECT_LT(plan.workspace(), std::size_t{300} << 20U);
}

TEST(DistancePlans, ARememberedChoiceTakesEachCallsPower) {
    const GuardedMatrix x(Device{}, DType::f32, 1, 8, all(0));
    const GuardedMatrix y(Device{}, DType::f32, 1, 8, all(1));
    const GuardedMatrix d(Device{}, DType::f32, 1, 1);
    for (const auto& [p, expected] : {std::pair{3.0, 2.0}, {1.5, 4.0}}) {
        pairwise_distance(x.tensor(), y.tensor(), d.tensor(), {.metric = Metric::minkowski, .p = p});
        EXPECT_NEAR(d.values()[0], expected, 1e-5);
    }
}

TEST(DistancePlans, AnEmptyOutputNeedsNoKernelAndIsDoneAtOnce) {
    double done = 0;
    const Plan plan = plan_knn(imaginary(1, DType::f32, {3, 4}), imaginary(2, DType::f32, {9, 4}),
                               imaginary(3, DType::f32, {3, 0}), imaginary(4, DType::i64, {3, 0}),
                               {.progress = [&](double share) { done = share; }});
    EXPECT_EQ(plan.kernel(), "empty");
    plan.run();
    EXPECT_EQ(done, 1);
}

TEST(DistanceProgress, LongWorkOnTheCpuReportsAndGivesTheSameAnswers) {
    const Points points(333, 13001, 2048);
    Reports reports;
    EXPECT_EQ(points.distances({.progress = reports.callback()}), points.distances({}));
    reports.expect_several();
    EXPECT_EQ(points.nearest({.progress = reports.callback()}), points.nearest({}));
    reports.expect_several();

    int calls = 0;
    const auto stop = [&](double done) {
        ++calls;
        if (done > 0) {
            throw std::range_error("enough");
        }
    };
    EXPECT_THROW(std::ignore = points.nearest({.progress = stop}), std::range_error);
    EXPECT_EQ(calls, 2);
}

TEST(DistanceStreaming, PartsOnAnEmulatedGpuGiveTheAnswersOfTheCpu) {
    const Points points(20, 1000, 256);
    std::vector<std::uint8_t> bits(20 * 1000 / 8);
    for (std::size_t index = 0; index < bits.size(); ++index) {
        bits[index] = static_cast<std::uint8_t>(index * 37);
    }
    const Filter filter{Filter::Kind::bitmap, Tensor(bits.data(), DType::u8, {std::ssize(bits)})};
    Reports reports;
    DistanceOptions options{
        .device = parse_device("emu:gfx942:4"), .device_memory = 250'000, .progress = reports.callback()};
    EXPECT_EQ(points.distances(options), points.distances({}));
    reports.expect_several();
    options.filter = filter;
    EXPECT_EQ(points.nearest(options), points.nearest({.filter = filter}));
    reports.expect_several();
}

TEST(DistanceStreaming, PartsAndTheirWorkspaceFitTheLimitWhateverTheSize) {
    constexpr std::size_t limit = 100'000'000;
    const auto plan_with = [](std::size_t device_memory) {
        return plan_knn(imaginary(1, DType::f16, {100'000, 128}),
                        imaginary(2, DType::f16, {1'000'000'000, 128}),
                        imaginary(3, DType::f32, {100'000, 10}), imaginary(4, DType::i64, {100'000, 10}),
                        {.device = parse_device("emu:sm_90a"), .device_memory = device_memory});
    };
    const Plan plan = plan_with(limit);
    const std::string& note = plan.notes().back();
    ASSERT_THAT(note, HasSubstr("streams them to emu:sm_90a in parts of"));
    const std::size_t used = std::stoul(note.substr(note.find("using ") + 6));
    EXPECT_GT(used, std::max(plan.workspace(), limit / 4));
    EXPECT_LE(used, limit);
    EXPECT_THAT(plan_with(0).notes(), testing::Not(Contains(HasSubstr("streams"))));
    EXPECT_THAT([&] { plan_with(300); },
                is_refused_with("knn: device_memory is 300 bytes", "one pair of rows"));
}

TEST(DistanceStreaming, AWorkspaceMustBeLargeEnoughAndApart) {
    const Tensor x = imaginary(1, DType::f16, {256, 64});
    const Plan plan = plan_pairwise_distance(x, x, imaginary(2, DType::f32, {256, 256}),
                                             {.device = parse_device("emu:sm_90a")});
    const Workspace small{imaginary(3, DType::u8, {}).data(), plan.workspace() - 1};
    const Workspace in_x{x.data(), plan.workspace()};
    EXPECT_THAT([&] { plan.run(nullptr, small); }, is_refused_with("pairwise_distance: the workspace has"));
    EXPECT_THAT([&] { plan.run(nullptr, in_x); }, is_refused_with("the workspace overlaps a tensor"));
}

} // namespace
} // namespace tilework::test
