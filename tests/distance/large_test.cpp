// What is too much for the emulator: millions of rows, every kernel, two streams and graphs.
#include <future>

#include "distance/cases.hpp"
#include "support/numbers.hpp"

namespace tilework::test {
namespace {

using enum Metric;
using enum Data;
using enum Filtering::Kind;

Recipe sized(std::int64_t m, std::int64_t n, std::int64_t k, std::int64_t neighbours, Recipe recipe = {}) {
    recipe.m = m;
    recipe.n = n;
    recipe.k = k;
    recipe.neighbours = neighbours;
    recipe.distinct_rows = n > 10'000 ? 5 : 13;
    return recipe;
}

/// `part` divides the long axis.
std::vector<Case> large_cases(std::int64_t part) {
    const std::int64_t rows = 2'500'001 / part;
    const std::int64_t queries = 40'000 / part;
    return {
        {"pairwise", sized(queries / 10, 4001, 136, 0, {.data = near_duplicates})},
        {"pairwise_far", sized(queries / 10, 2001, 72, 0, {.type = DType::f32, .data = far})},
        {"pairwise_tall", sized(rows / 2, 9, 8, 0, {.metric = cosine})},
        {"pairwise_wide", sized(9, rows / 2, 8, 0, {.metric = cityblock})},
        {"pairwise_copied_in_parts", sized(9, rows / 2 + 1, 72, 0, {.metric = correlation})},
        {"many_rows", sized(300, rows, 8, 10)},
        {"many_rows_for_one_query", sized(1, rows, 8, 10, {.type = DType::f32})},
        {"many_rows_k100", sized(300, rows, 8, 100, {.filter = {bitset}})},
        {"many_rows_k1500", sized(70, rows, 8, 1500, {.type = DType::u8})},
        {"many_nearing_rows", sized(70, rows, 8, 64, {.type = DType::f32, .data = nearing})},
        {"many_ties", sized(70, rows, 8, 100, {.data = ties})},
        {"many_bits", sized(70, rows / 4, 8, 100, {.metric = inner_product, .filter = {bitmap, 0.001}})},
        {"many_mapped_rows", sized(70, rows, 8, 10, {.metric = correlation})},
        {"many_queries", sized(queries, 3001, 40, 10)},
        {"many_queries_k100", sized(queries, 9001, 40, 100, {.metric = cosine})},
        {"second_search_in_parts", sized(queries / 8, rows / 25, 8, 64, {.type = DType::f32, .data = far})},
        {"many_far_queries", sized(queries, 1001, 40, 10, {.type = DType::f32, .data = far})},
    };
}

using Large = CaseTest;

TEST_P(Large, IsRight) {
    EXPECT_TRUE(Call(device(), variant().recipe).runs_right());
}

TW_ON_DEVICES(cpu, Large, on_device("cpu", large_cases(50)));
TW_ON_REAL_GPUS(Large, large_cases(1));

using DenseOutput = DeviceTest<>;

TEST_P(DenseOutput, MayPassFourGigabytes) {
    constexpr std::int64_t size = 33'001;
    constexpr std::size_t row_bytes = size * sizeof(float);
    const Recipe recipe{
        .metric = sqeuclidean, .data = integers, .m = size, .n = size, .k = 16, .y_is_x = true};
    const GuardedMatrix x(device(), recipe.type, size, recipe.k, std::bind_front(&Recipe::x_at, &recipe));
    const Buffer d(device(), (size + 1) * row_bytes);
    const std::vector<float> poison(size, -1);
    for (std::int64_t row = 0; row <= size; ++row) {
        d.upload(poison.data(), row_bytes, row * row_bytes);
    }
    const Plan plan = plan_pairwise_distance(
        x.tensor(), x.tensor(), {d.data(), DType::f32, {size, size}, device()}, {.metric = recipe.metric});
    EXPECT_TRUE(uses_best_instruction(plan, device(), {recipe.type, recipe.type}));
    plan.run();

    const Reference reference(recipe, x, x);
    std::vector<float> found(size);
    for (std::int64_t first = 0; first < recipe.distinct_rows; ++first) {
        std::vector<float> expected(size);
        std::ranges::transform(reference.distances_from(first), expected.begin(), &Estimate::value);
        for (std::int64_t row = first; row < size; row += recipe.distinct_rows) {
            d.download(found.data(), row_bytes, row * row_bytes);
            ASSERT_TRUE(found == expected) << "row " << row;
        }
    }
    d.download(found.data(), row_bytes, size * row_bytes);
    EXPECT_TRUE(found == poison) << "the guard was written";
}

TW_ON_REAL_GPUS(DenseOutput, std::vector{Plain{}});

std::vector<Case> sweeps() {
    return {
        {"f16", sized(203, 301, 523, 0, {.data = near_duplicates})},
        {"f32_cosine",
         sized(203, 301, 133, 0, {.metric = cosine, .type = DType::f32, .data = near_duplicates})},
        {"u8", sized(203, 301, 523, 0, {.metric = sqeuclidean, .type = DType::u8})},
        {"chebyshev", sized(203, 301, 523, 0, {.metric = chebyshev, .type = DType::f32, .data = specials})},
        {"search", sized(203, 3001, 72, 10, {.filter = {bitset}})},
        {"search_k100", sized(5, 3001, 72, 100, {.type = DType::bf16})},
    };
}

using EveryKernel = CaseTest;

TEST_P(EveryKernel, IsRight) {
    const Call call(device(), variant().recipe);
    ASSERT_TRUE(call.runs_right());
    std::vector<std::string> kernels = applicable_kernels(call.plan());
    std::ranges::sort(kernels);
    prepare(kernels, [&](const std::string& kernel) { return call.plan(kernel); });
    std::vector<GuardedMatrix::Image> verified = call.outputs();
    for (const std::string& kernel : kernels) {
        const Plan plan = call.plan(kernel);
        ASSERT_EQ(plan.kernel(), kernel);
        call.poison_outputs();
        plan.run();
        if (call.outputs() != verified) {
            EXPECT_TRUE(call.is_right()) << to_string(plan);
        }
    }
}

TW_ON_HARDWARE(EveryKernel, sweeps());

/// Each has state between its launches: entries to compute again, candidates, or queries to search again.
std::vector<Case> calls_with_scratch() {
    return {
        {"pairwise", sized(200, 200, 520, 0, {.data = near_duplicates})},
        {"search", sized(200, 3001, 40, 10)},
        {"search_k100", sized(200, 3001, 40, 100)},
        {"search_again", sized(70, 3001, 40, 10, {.data = ties})},
        {"one_query", sized(1, 30'001, 40, 10)},
    };
}

using Scratch = CaseTest;

TEST_P(Scratch, IsNotSharedByTwoStreams) {
    // CUDA's and HIP's handle for the calling thread's own stream.
    auto* const own_stream = reinterpret_cast<Stream>(2);
    const auto work = [&](const Recipe& recipe) {
        const Call call(device(), recipe);
        const Plan plan = call.plan();
        ASSERT_TRUE(call.runs_right(plan));
        const std::vector<GuardedMatrix::Image> alone = call.outputs();
        for (int run = 1; run <= (on_cpu() ? 10 : 500); ++run) {
            if (run % 10 == 1) {
                call.poison_outputs(own_stream);
            }
            plan.run(own_stream);
            if (run % 10 == 0) {
                synchronize(device(), own_stream);
                ASSERT_TRUE(call.outputs() == alone) << "run " << run;
            }
        }
    };
    Recipe other = variant().recipe;
    other.data = integers;
    std::future<void> thread = std::async(std::launch::async, work, other);
    work(variant().recipe);
    thread.get();
}

TEST_P(Scratch, IsResetInEachReplayOfAGraph) {
    const Call call(device(), variant().recipe);
    const Plan plan = call.plan();
    ASSERT_TRUE(call.runs_right(plan));
    const std::vector<GuardedMatrix::Image> eager = call.outputs();
    const auto work = [&](Stream stream) { plan.run(stream); };
    const std::array graphs = {record(device(), work), record(device(), work)};
    for (std::size_t replay = 0; replay < 8; ++replay) {
        call.poison_outputs();
        graphs[replay % 2]();
        ASSERT_TRUE(call.outputs() == eager) << "replay " << replay;
    }
}

TW_ON_HARDWARE(Scratch, calls_with_scratch());

} // namespace
} // namespace tilework::test
