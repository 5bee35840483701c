// What is planned for GPUs that need not be present.
#include <gmock/gmock.h>

#include "support/distance_plans.hpp"
#include "support/plans.hpp"

namespace tilework::test {
namespace {

struct MatrixPath {
    std::string target;
    std::string instruction;
};

void PrintTo(const MatrixPath& path, std::ostream* out) {
    *out << path.target;
}

using Plans = testing::TestWithParam<MatrixPath>;

TEST_P(Plans, TakeTheMatrixInstructionForF16EvenPastFourGigabytes) {
    for (const Metric metric : {Metric::euclidean, Metric::sqeuclidean, Metric::cosine}) {
        for (const std::int64_t size : {16, 100, 4096, 33'001, 100'000}) {
            const Plan plan =
                distance_plan(DType::f16, size, size, 128, {.metric = metric, .target = GetParam().target});
            EXPECT_THAT(plan.instruction(), testing::StartsWith(GetParam().instruction))
                << name(metric) << " of " << size << " rows: " << to_string(plan);
        }
    }
}

TEST_P(Plans, TakeTheMatrixInstructionToSearchForManyQueries) {
    for (const std::int64_t k : {10, 100}) {
        const Plan plan = search_plan(GetParam().target, 4096, 1'000'000, k);
        EXPECT_THAT(plan.instruction(), testing::StartsWith(GetParam().instruction)) << to_string(plan);
    }
}

// The distances of 4096 queries would take 16 GB and 160 GB. Only a few numbers for each row may be added.
TEST_P(Plans, NeverHoldTheDistancesOfASearch) {
    constexpr std::size_t bytes_for_a_row = 16;
    for (const std::int64_t queries : {1, 4096, 100'000}) {
        for (const std::int64_t k : {10, 64, 1000}) {
            const std::size_t small = search_plan(GetParam().target, queries, 1'000'000, k).workspace();
            const std::size_t large = search_plan(GetParam().target, queries, 10'000'000, k).workspace();
            EXPECT_LE(small, std::size_t{1} << 30) << queries << " queries, k = " << k;
            EXPECT_LE(large, small + 9'000'000 * bytes_for_a_row) << queries << " queries, k = " << k;
        }
    }
}

// As tf32x3's terms, copies of these 8 GB would take 125 GB.
TEST_P(Plans, CopyLargeInputsAPartAtATime) {
    const DistanceOptions options{.metric = Metric::correlation, .target = GetParam().target};
    EXPECT_LE(distance_plan(DType::u8, 4, 10'000'000, 784, options).workspace(), std::size_t{5} << 28);
    EXPECT_LE(distance_plan(DType::u8, 10'000'000, 4, 784, options).workspace(), std::size_t{5} << 28);
}

// "fragment_fma_64x64_topk" is also a part of "direct_fragment_fma_64x64_topk".
TEST_P(Plans, RunTheKernelWhoseWholeNameIsGiven) {
    const auto plan = [&](const std::string& kernel) {
        const Tensor rows(nullptr, DType::f16, {300, 64});
        return plan_knn(rows, rows, Tensor(nullptr, DType::f32, {300, 5}),
                        Tensor(nullptr, DType::i64, {300, 5}),
                        {.target = GetParam().target, .kernel = kernel});
    };
    for (const std::string& kernel : applicable_kernels(plan(""))) {
        EXPECT_EQ(plan(kernel).kernel(), kernel);
    }
}

INSTANTIATE_TEST_SUITE_P(Targets, Plans,
                         testing::Values(MatrixPath{"gfx1100", "wmma"}, MatrixPath{"gfx1150", "wmma"},
                                         MatrixPath{"gfx942", "mfma"}, MatrixPath{"sm_90a", "wgmma"}),
                         testing::PrintToStringParamName());

} // namespace
} // namespace tilework::test
