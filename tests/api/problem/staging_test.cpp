// Staging packs every matrix of a call and brings every output back. The CPU stands in for the GPU.
#include "backend/staging.hpp"

#include <algorithm>
#include <list>
#include <random>

#include "api/problem/calls.hpp"

namespace tilework::test {
namespace {

class Staging : public testing::Test {
protected:
    /// In the middle of a block of small integers, so that strides may be negative.
    Tensor view(const Dimensions& shape, const Dimensions& strides, DType dtype = DType::f32) {
        std::vector<float>& block = memory.emplace_back(8192);
        for (float& value : block) {
            value = static_cast<float>(random_() % 7);
        }
        return {&block[block.size() / 2], dtype, shape, strides, Device{}};
    }

    /// Every nibble differs from its neighbours, and is a finite number in each type.
    Tensor bytes(const Dimensions& shape, const Dimensions& strides, DType dtype) {
        const Tensor tensor = view(shape, strides, dtype);
        for (std::byte& byte : std::as_writable_bytes(std::span(memory.back()))) {
            byte = static_cast<std::byte>(0x30 + random_() % 0x18);
        }
        return tensor;
    }

    /// Runs the call directly and then staged, each time from the same memory.
    void expect_same_when_staged(const GemmCall& call) {
        const auto before = memory;
        const auto run = [&](const GemmProblem& planned, bool staged) {
            for (auto block = memory.begin(); const std::vector<float>& original : before) {
                std::ranges::copy(original, block++->begin());
            }
            const auto candidates = detail::cpu_backend().gemm_candidates(0, planned);
            auto kernel = std::ranges::find(candidates, "", &detail::GemmCandidate::refusal)->make();
            kernel = staged ? detail::with_staging(kernel, Device{}) : kernel;
            call.for_each_repeat([&](const GemmProblem& part) { kernel->run(part, nullptr, nullptr); });
            return memory;
        };
        const auto direct = run(call.problem, false);
        EXPECT_TRUE(direct != before);
        EXPECT_TRUE(run(detail::as_staged(call.problem), true) == direct);
    }

    std::list<std::vector<float>> memory;

private:
    std::mt19937 random_{1}; // NOLINT(bugprone-random-generator-seed): a failure must repeat.
};

TEST_F(Staging, CoversBatchesSinksAndReductionsThatContinue) {
    const Tensor d = view({2, 3, 4, 6}, {400, -100, 14, 2});
    const GemmCall call = checked(view({2, 1, 4, 5}, {90, 0, 1, 7}), view({3, 5, 6}, {-50, 8, 1}), d,
                                  {.beta = 1,
                                   .c = d,
                                   .bias = view({3, 1, 6}, {20, 0, 3}),
                                   .preactivation = view({2, 3, 4, 6}, {300, 80, 1, 5}),
                                   .amax = view({}, {}),
                                   .row_sums = view({2, 3, 4}, {50, 1, 5}),
                                   .column_sums = view({6}, {2})});
    ASSERT_EQ(call.repeats(), 2);
    expect_same_when_staged(call);
}

TEST_F(Staging, CoversFourBitTypesAndBlockScales) {
    for (const Dimensions& strides : {Dimensions{600, 1, 72}, {-600, 8, 1}, {1400, 16, 2}}) {
        expect_same_when_staged(checked(bytes({2, 3, 65}, {300, 70, 1}, DType::e4m3),
                                        bytes({2, 65, 5}, strides, DType::e2m1), view({2, 3, 5}, {40, 6, 1}),
                                        {.scale_b = view({2, 3, 5}, {50, 1, 4})}));
    }
}

TEST_F(Staging, CoversGroups) {
    const std::array<std::int32_t, 5> ends = {1, -9, 1, -9, 4};
    const Tensor offsets(ends.data(), DType::i32, {3}, {2}, Device{});
    expect_same_when_staged(detail::check_call(view({4, 5}, {9, 1}), view({3, 5, 6}, {70, 1, 7}), &offsets,
                                               view({4, 6}, {8, 1}), {.bias = view({3, 6}, {9, 1})}));
}

} // namespace
} // namespace tilework::test
