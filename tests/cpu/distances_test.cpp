// Distances and neighbours on every kernel of every instruction set. tests/distance has the default plan.
#include <gmock/gmock.h>
#include <omp.h>

#include <algorithm>
#include <cmath>

#include "backend/cpu/distance/kernels.hpp"
#include "cpu/distance_job.hpp"
#include "cpu/job.hpp"

namespace tilework::cpu_test {
namespace {

using enum DType;
using enum Metric;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

constexpr std::array types = {f32, f64, f16, bf16, i8, u8};
constexpr int metric_count = static_cast<int>(russellrao_product) + 1;

TEST(Distances, FollowEveryMetricInEveryType) {
    for (int index = 0; index < metric_count; ++index) {
        for (const DType dtype : types) {
            const auto metric = static_cast<Metric>(index);
            // Its terms cancel, so only the distances of a search are held to a relative error.
            if (metric != kl_divergence) {
                DistanceJob({.metric = metric, .dtype = dtype}).expect_right();
            }
            DistanceJob({.metric = metric, .dtype = dtype, .m = 5, .neighbours = 3}).expect_right();
        }
    }
}

TEST(Distances, OfDistributionsAreRight) {
    for (const Metric metric : {hellinger, kl_divergence}) {
        for (const std::int64_t neighbours : {0, 4}) {
            const DistanceJob job({.metric = metric, .neighbours = neighbours});
            // Their sums are then about 0.7 and 0.2.
            for (const auto& [array, scale] : {std::pair(job.x, 3e-4), std::pair(job.y, 1e-4)}) {
                array.for_each([&, &matrix = array.matrix, factor = scale](auto... at) {
                    set(matrix, at..., get(matrix, at...) * factor);
                });
            }
            job.expect_right();
        }
    }
}

TEST(Distances, TakeAnyStrides) {
    for (const Metric metric : {euclidean, correlation, cityblock}) {
        for (const DType dtype : {f32, bf16, u8}) {
            for (const Order order : {Order::columns, Order::reversed_with_gaps}) {
                DistanceJob({.metric = metric, .dtype = dtype, .x_order = order, .output_order = order})
                    .expect_right();
                DistanceJob({.metric = metric,
                             .dtype = dtype,
                             .neighbours = 2,
                             .y_order = order,
                             .output_order = order})
                    .expect_right();
            }
        }
    }
}

TEST(Distances, OfEmptyRowsAreZeroOrHaveNoDirection) {
    for (const Metric metric : {euclidean, cosine, correlation, cityblock, hamming}) {
        DistanceJob({.metric = metric, .n = 70, .k = 0}).expect_right();
        DistanceJob({.metric = metric, .dtype = u8, .k = 0, .neighbours = 3}).expect_right();
    }
}

TEST(Distances, JoinBlocksOfK) {
    for (const Metric metric : {euclidean, cosine, correlation, chebyshev, jensenshannon}) {
        for (const DType dtype : {f32, f64, bf16, i8}) {
            DistanceJob({.metric = metric, .dtype = dtype, .m = 5, .n = 19, .k = 2300}).expect_right();
        }
    }
}

TEST(Distances, OfBytesAreExactWhereI32WouldWrap) {
    for (const Metric metric : {sqeuclidean, inner_product}) {
        for (const std::int64_t k : {33'025, 50'000}) {
            const DistanceJob job(
                {.metric = metric, .dtype = u8, .points = Points::far, .m = 2, .n = 3, .k = k});
            for (std::int64_t column = 0; column < k; ++column) {
                set(job.x.matrix, 0, 1, column, 255);
                set(job.y.matrix, 0, 0, column, 0);
            }
            job.expect_right();
        }
    }
}

TEST(Distances, ThatCancelAreComputedAgain) {
    for (const Metric metric : {euclidean, cosine, correlation}) {
        for (const DType dtype : {f32, f64, bf16}) {
            for (const Points points : {Points::clustered, Points::far}) {
                DistanceJob({.metric = metric, .dtype = dtype, .points = points, .m = 14, .n = 200})
                    .expect_right();
            }
        }
    }
}

TEST(Neighbours, AreExactFarFromTheOrigin) {
    for (const DType dtype : {f32, f64, bf16}) {
        DistanceJob({.dtype = dtype, .points = Points::far, .m = 3, .n = 2500, .k = 20, .neighbours = 5})
            .expect_right();
    }
    DistanceJob({.metric = inner_product, .points = Points::far, .m = 3, .n = 2500, .k = 20, .neighbours = 5})
        .expect_right();
}

TEST(Neighbours, ThatTieGoToTheLowerIndex) {
    for (const Metric metric : {sqeuclidean, chebyshev, hamming, russellrao, inner_product, hellinger}) {
        for (const DType dtype : {f32, u8}) {
            DistanceJob({.metric = metric,
                         .dtype = dtype,
                         .points = Points::coarse,
                         .m = 3,
                         .n = 1500,
                         .k = 4,
                         .neighbours = 9})
                .expect_right();
        }
    }
}

TEST(Neighbours, AreFoundAfterMassesOfTiesHaveChangedThePass) {
    for (const Metric metric : {euclidean, cosine, cityblock, chebyshev, inner_product}) {
        for (const DType dtype : types) {
            const DistanceJob job(
                {.metric = metric, .dtype = dtype, .m = 5, .n = 1500, .k = 9, .neighbours = 6});
            job.y.for_each([&](std::int64_t batch, std::int64_t row, std::int64_t column) {
                if (row < 1200) {
                    set(job.y.matrix, batch, row, column, get(job.y.matrix, batch, 0, column));
                }
            });
            job.expect_right();
        }
    }
}

TEST(Neighbours, ThatAreNanComeLast) {
    for (const std::int64_t neighbours : {3, 250}) {
        const DistanceJob job({.metric = cosine, .n = 400, .neighbours = neighbours});
        set(job.x.matrix, 0, 2, 5, NAN);
        for (std::int64_t row = 0; row < 300; ++row) {
            set(job.y.matrix, 0, row, 0, NAN);
        }
        job.expect_right();
    }
}

TEST(Neighbours, MayBeTooFew) {
    DistanceJob({.n = 0, .neighbours = 2}).expect_right();
    DistanceJob({.metric = inner_product, .neighbours = 100}).expect_right();
    DistanceJob job({.neighbours = 70});
    const Array mask(u8, 1, job.problem.m(), job.problem.n(), Order::columns);
    mask.fill(3);
    job.problem.filter = {.values = mask.matrix,
                          .row_stride = mask.matrix.row_stride,
                          .column_stride = mask.matrix.column_stride};
    job.expect_right();
}

TEST(DistanceThreads, GiveTheSameBitsWhateverTheirNumber) {
    const int threads_before = omp_get_max_threads();
    for (const DistanceForm& form : {
             DistanceForm{.points = Points::clustered, .m = 70, .n = 700, .k = 40},
             DistanceForm{.metric = correlation, .points = Points::clustered, .m = 9, .n = 1100},
             DistanceForm{.points = Points::coarse, .m = 1, .n = 9000, .neighbours = 20},
             DistanceForm{.dtype = u8, .points = Points::coarse, .m = 150, .n = 600, .k = 8, .neighbours = 4},
             DistanceForm{.points = Points::far, .m = 9, .n = 3000, .k = 20, .neighbours = 4},
             // More queries than a round takes.
             DistanceForm{.metric = cityblock, .m = 13'000, .n = 9, .k = 3, .neighbours = 2},
         }) {
        const DistanceJob job(form);
        omp_set_num_threads(3);
        job.expect_right();
        job.on_every_kernel([&](const std::string& kernel, const std::function<void()>& run) {
            const auto run_with = [&](int threads) {
                omp_set_num_threads(threads);
                run();
                return job.output_bytes();
            };
            EXPECT_TRUE(run_with(1) == run_with(7)) << kernel << " at " << form.m << "×" << form.n;
        });
    }
    omp_set_num_threads(threads_before);
}

/// The cheapest candidate of the processor's own sets, for rows that are never read.
std::pair<std::string, std::vector<std::string>> plan(DistanceForm form) {
    const auto rows = [&](std::int64_t count) {
        return detail::Matrix{nullptr, form.dtype, count, form.k, form.k, 1};
    };
    detail::DistanceProblem problem{
        .x = rows(form.m), .y = rows(form.n), .distances = {}, .metric = form.metric};
    if (form.neighbours > 0) {
        problem.indices = {.rows = form.m, .columns = form.neighbours};
    }
    const auto best = std::ranges::min(
        detail::cpu::distance_candidates(problem, detail::cpu::instruction_sets(), nullptr), {},
        [](const auto& each) { return std::tuple(!each.refusal.empty(), each.second_choice, each.seconds); });
    return {best.name, best.make()->notes};
}

TEST(DistancePlans, FollowTheShapeAndSayWhatElseRuns) {
    const auto [large, notes] = plan({.m = 2048, .n = 2048, .k = 512});
    EXPECT_THAT(large, testing::AllOf(HasSubstr("_packed_"), Not(HasSubstr("direct"))));
    EXPECT_THAT(notes, Contains("entries that cancel are computed again, directly in f32"));
    EXPECT_THAT(plan({.m = 2048, .n = 2048, .k = 3}).first, HasSubstr("_direct_packed_"));
    EXPECT_THAT(plan({.m = 1, .n = 1'000'000, .k = 128, .neighbours = 10}).first, HasSubstr("_direct_dot_"));
    EXPECT_THAT(plan({.metric = inner_product, .dtype = u8, .k = 33'026}).second,
                Contains("u8 is widened to f64"));
    EXPECT_THAT(plan({.metric = inner_product, .dtype = u8, .k = 33'025}).second,
                Not(Contains("u8 is widened to f64")));
}

} // namespace
} // namespace tilework::cpu_test
