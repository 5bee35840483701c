// What the cost model picks on processors that may be absent, and what its plans say.
#include <gmock/gmock.h>

#include <algorithm>

#include "backend/cpu/gemm/kernels.hpp"
#include "cpu/job.hpp"

namespace tilework::cpu_test {
namespace {

using enum DType;
using detail::GemmCandidate;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

struct Choice {
    std::string name;
    std::vector<std::string> notes;
    std::vector<std::string> refusals;
};

/// Dense matrices without data, with B stored N×K unless `b_by_rows`.
detail::GemmProblem shapes(DType a, DType b, std::int64_t m, std::int64_t size, bool b_by_rows = false) {
    const detail::Matrix weights{nullptr, b, size, size, size, 1};
    return {.a = {nullptr, a, m, size, size, 1},
            .b = b_by_rows ? weights : transposed(weights),
            .d = {nullptr, f32, m, size, size, 1},
            .epilogue = {},
            .memory = {}};
}

/// As on a processor whose best set is `best`.
Choice choose(const detail::GemmProblem& problem, std::string_view best) {
    std::vector sets(detail::cpu::instruction_sets().begin(), detail::cpu::instruction_sets().end());
    bool reached = false;
    for (auto& set : sets) {
        set.present = reached = reached || set.name == best;
    }
    std::vector<GemmCandidate> candidates = detail::cpu::gemm_candidates(problem, sets, nullptr);
    Choice choice;
    for (const GemmCandidate& candidate : candidates) {
        choice.refusals.push_back(candidate.refusal);
    }
    std::erase_if(candidates, [](const GemmCandidate& candidate) { return !candidate.refusal.empty(); });
    const GemmCandidate& cheapest = *std::ranges::min_element(candidates, {}, &GemmCandidate::seconds);
    choice.name = cheapest.name;
    choice.notes = cheapest.make()->notes;
    return choice;
}

#ifdef __x86_64__
TEST(Plans, TakeTheBestInstructionForLargeProducts) {
    EXPECT_EQ(choose(shapes(bf16, bf16, 1024, 1024), "amx").name, "cpu_amx_packed_32x32");
    EXPECT_EQ(choose(shapes(e4m3, e5m2, 1024, 1024), "amx").name, "cpu_amx_packed_32x32");
    EXPECT_EQ(choose(shapes(u8, i8, 1024, 1024), "amx").name, "cpu_amx_packed_32x32");
    EXPECT_EQ(choose(shapes(bf16, bf16, 1024, 1024), "avx512_bf16").name, "cpu_avx512_bf16_packed_6x64");
    EXPECT_EQ(choose(shapes(i8, i8, 1024, 1024), "avx512_bf16").name, "cpu_avx512_vnni_packed_6x64");
    EXPECT_EQ(choose(shapes(i8, i8, 1024, 1024), "avx_vnni").name, "cpu_avx_vnni_packed_6x16");
}

TEST(Plans, KeepFromBf16WhatItWouldRound) {
    const Choice halves = choose(shapes(f16, i8, 1024, 1024), "amx");
    EXPECT_EQ(halves.name, "cpu_avx512_packed_6x64");
    EXPECT_THAT(halves.refusals, Contains("amx has no instruction for f16 × i8"));

    Job scaled({e4m3, e4m3, 256, 256, 256});
    scaled.scale_a(f32, 1, 128);
    EXPECT_THAT(choose(scaled.problem, "amx").name, StartsWith("cpu_avx512_packed"));
}

TEST(Plans, PutASlowSetLastUnlessItIsRequested) {
    std::vector sets(detail::cpu::instruction_sets().begin(), detail::cpu::instruction_sets().end());
    auto& set = *std::ranges::find(sets, "avx512_bf16", &detail::cpu::InstructionSet::name);
    set.present = set.slow = true;
    const auto is_second_choice = [&](const detail::cpu::InstructionSet* requested) {
        const auto candidates = detail::cpu::gemm_candidates(shapes(bf16, bf16, 64, 64), sets, requested);
        return std::ranges::find(candidates, "cpu_avx512_bf16_packed_6x64", &GemmCandidate::name)
            ->second_choice;
    };
    EXPECT_TRUE(is_second_choice(nullptr));
    EXPECT_FALSE(is_second_choice(&set));
}

TEST(Plans, SayWhenSubnormalsAreFlushed) {
    for (const char* set : {"amx", "avx512_bf16"}) {
        EXPECT_THAT(choose(shapes(bf16, bf16, 1024, 1024), set).notes,
                    Contains(HasSubstr("flushes subnormal")));
    }
    EXPECT_THAT(choose(shapes(bf16, bf16, 1024, 1024), "avx512").notes,
                Not(Contains(HasSubstr("subnormal"))));
}
#elif defined(__aarch64__)
TEST(Plans, TakeTheBestInstructionForLargeProducts) {
    EXPECT_THAT(choose(shapes(i8, u8, 1024, 1024), "neon_dot").name, StartsWith("cpu_neon_dot_packed"));
    EXPECT_THAT(choose(shapes(f64, f64, 1024, 1024), "neon_dot").name, StartsWith("cpu_neon_packed"));
}
#endif

TEST(Plans, SayWhatIsWidenedAndThatTf32RunsAsF32) {
    EXPECT_THAT(choose(shapes(f16, i4, 64, 64), "portable").notes,
                testing::IsSupersetOf({"f16 is widened to f32", "i4 is widened to f32"}));
    EXPECT_THAT(choose(shapes(u8, u8, 64, 64), "portable").notes, Contains("u8 is widened to i16"));
    detail::GemmProblem problem = shapes(f32, f32, 64, 64);
    problem.precision = Precision::tf32x3;
    EXPECT_THAT(choose(problem, "portable").notes, Contains(HasSubstr("tf32x3 runs as f32")));
}

TEST(Plans, StreamNarrowWeightsPastAFewRows) {
    for (const auto& set : detail::cpu::instruction_sets()) {
        for (const auto& [a, b] : {std::pair(f16, i4), std::pair(f16, e4m3), std::pair(i8, i8)}) {
            for (const bool b_by_rows : {false, true}) {
                EXPECT_THAT(choose(shapes(a, b, 2, 4096, b_by_rows), set.name).name,
                            HasSubstr(b_by_rows ? "_streamed_" : "_dot_"))
                    << set.name << " with " << name(b);
            }
        }
    }
}

} // namespace
} // namespace tilework::cpu_test
