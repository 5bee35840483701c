// What it takes for a kernel to pass its verification, and to win.
#include "tuning/trials.hpp"

#include <gmock/gmock.h>

#include "ops/planner.hpp"
#include "ops/preferences.hpp"
#include "support/refusal.hpp"
#include "tuning/ties.hpp"
#include "tuning/timing.hpp"

namespace tilework::test {
namespace {

using detail::GemmKernel;
using detail::GemmProblem;
using detail::Offer;
using testing::HasSubstr;

/// D's rows have gaps between them.
constexpr const char* padded = "gemm m=24 n=40 k=96 a=f32(96,1) b=f32(40,1) d=f32(48,1)";

/// Hands the problem and a right kernel to `fault`.
class Faulty final : public GemmKernel {
public:
    using Fault = std::function<void(GemmProblem, const std::function<void(const GemmProblem&)>&)>;

    explicit Faulty(Fault fault) : fault_(std::move(fault)) {}

    void run(const GemmProblem& problem, Stream /*stream*/, void* /*workspace*/) const override {
        fault_(problem, [](const GemmProblem& part) {
            const detail::Request request{"gemm", {}, {}, "", ""};
            const auto kernel = best_offer(offers_of(part, request), request).make();
            static_cast<const GemmKernel&>(*kernel).run(part, nullptr, nullptr);
        });
    }

private:
    Fault fault_;
};

Offer offer(const char* name, const Faulty::Fault& fault) {
    return {name, "", false, 0, [fault] { return std::make_shared<Faulty>(fault); }, nullptr};
}

const Offer right =
    offer("right", [](const GemmProblem& problem, const auto& multiply) { multiply(problem); });
const Offer idle = offer("idle", [](const GemmProblem& /*problem*/, const auto& /*multiply*/) {});

std::vector<KernelTrial> trials_of(const std::vector<Offer>& offers, const char* line = padded) {
    return run_trials(detail::parse_problem(line), describe(Device{}), offers, [](auto, auto) {});
}

TEST(Trials, WrongKernelsAreReportedAndNeverWinThoughTheyAreFaster) {
    const std::vector<KernelTrial> trials = trials_of({
        right,
        idle,
        offer("short",
              [](GemmProblem problem, const auto& multiply) {
                  problem.b.rows = --problem.a.columns;
                  multiply(problem);
              }),
        offer("stray",
              [](const GemmProblem& problem, const auto& multiply) {
                  multiply(problem);
                  static_cast<float*>(problem.d.data)[problem.n()] = 0;
              }),
        offer("throwing",
              [](const GemmProblem& /*problem*/, const auto& /*multiply*/) { throw Error("no launch"); }),
    });
    ASSERT_EQ(trials.size(), 5U);
    EXPECT_EQ(trials[0].kernel, "right");
    EXPECT_EQ(trials[0].failure, "");
    EXPECT_THAT(trials[1].failure, HasSubstr("element 0 is not written"));
    EXPECT_THAT(trials[2].failure, HasSubstr(", and the reference has "));
    EXPECT_THAT(trials[3].failure, HasSubstr("element 40 is 0, but lies outside the output"));
    EXPECT_EQ(trials[4].failure, "no launch");
    for (const KernelTrial& trial : std::span(trials).subspan(1)) {
        EXPECT_EQ(trial.seconds, 0) << trial.kernel;
    }
}

TEST(Trials, NoKernelInheritsItsPredecessorsWorkspace) {
    struct Scribbler final : GemmKernel {
        Scribbler() { workspace_bytes = sizeof(int); }
        void run(const GemmProblem& /*problem*/, Stream /*stream*/, void* workspace) const override {
            throw Error(std::to_string(std::exchange(*static_cast<int*>(workspace), 0)));
        }
    };
    const Offer scribbler{"scribbler", "", false, 0, [] { return std::make_shared<Scribbler>(); }, nullptr};
    EXPECT_THAT(trials_of({scribbler, scribbler}),
                testing::Each(testing::Field(&KernelTrial::failure, "-1")));
}

TEST(Trials, ATurnKeepsToItsNumberOfCalls) {
    for (const std::int64_t copies : {1, 2048}) {
        int calls = 0;
        detail::time_interleaved(
            Device{}, {[&](Stream, std::int64_t) { ++calls; }}, copies, 1, [&](auto, auto) { calls = 0; },
            128);
        EXPECT_LE(calls, 128);
    }
}

TEST(Trials, ADirectKernelMustBeNamedWhereItVoidsTheErrorBound) {
    const auto may_win = [](const std::string& fields, const char* wish) {
        const auto problem = detail::parse_problem(
            "pairwise_distance m=64 n=64 x=f32(60000,1) y=f32(60000,1) distances=f32(64,1) " + fields);
        return may_replace_default(
            best_offer(offers_of(problem, {"", {}, {}, "sm_90a", ""}), {"", {}, {}, "sm_90a", "direct"}),
            wish);
    };
    EXPECT_TRUE(may_win("k=16000", ""));
    EXPECT_FALSE(may_win("k=60000", ""));
    EXPECT_FALSE(may_win("k=60000 metric=cosine", "fragment"));
    EXPECT_TRUE(may_win("k=60000", "direct"));
    EXPECT_TRUE(may_win("k=60000 metric=chebyshev", ""));
}

TEST(Trials, AWrongDefaultLosesToAnyRightKernel) {
    const std::vector<KernelTrial> trials = trials_of({idle, right});
    EXPECT_EQ(trials.front().kernel, "right");
    EXPECT_NE(trials.back().failure, "");
}

TEST(Trials, FurtherOutputsAreVerifiedToo) {
    const Offer forgetful = offer("forgetful", [](GemmProblem problem, const auto& multiply) {
        problem.epilogue.sinks.clear();
        multiply(problem);
    });
    const std::string line = std::string(padded) + " sink0=amax(0) output0=f32(0,0)";
    EXPECT_THAT(trials_of({forgetful}, line.c_str()).front().failure, HasSubstr("in output 1, element 0"));
}

TEST(Trials, ANeighbourMayDifferOnlyFromOneThatIsJustAsNear) {
    std::array<float, 4> rows = {0, 2, -2, 5};
    float distance = 2;
    std::int64_t expected = 0;
    const detail::DistanceProblem search{.x = {rows.data(), DType::f32, 1, 1},
                                         .y = {&rows[1], DType::f32, 3, 1, 1},
                                         .distances = {&distance, DType::f32, 1, 1},
                                         .indices = {{&expected, DType::i64, 1, 1}}};
    const auto is_excused = [&](std::int64_t found) {
        excuse_ties(search, {&found, DType::i64, 1, 1});
        return found == expected;
    };
    EXPECT_TRUE(is_excused(1));
    EXPECT_FALSE(is_excused(2));
    EXPECT_FALSE(is_excused(3));
    EXPECT_FALSE(is_excused(-1));
}

TEST(Trials, ATieDoesNotExcuseNamingARowTwice) {
    using Pair = std::array<std::int64_t, 2>;
    std::array<float, 3> rows = {0, 2, -2};
    std::array<float, 2> distances = {2, 2};
    Pair expected = {0, 1};
    const detail::DistanceProblem search{.x = {rows.data(), DType::f32, 1, 1},
                                         .y = {&rows[1], DType::f32, 2, 1, 1},
                                         .distances = {distances.data(), DType::f32, 1, 2, 0, 1},
                                         .indices = {{expected.data(), DType::i64, 1, 2, 0, 1}}};
    const auto is_excused = [&](Pair found) {
        excuse_ties(search, {found.data(), DType::i64, 1, 2, 0, 1});
        return found == expected;
    };
    EXPECT_TRUE(is_excused({1, 0}));
    EXPECT_FALSE(is_excused({0, 0}));
    EXPECT_FALSE(is_excused({1, 1}));
}

TEST(Trials, AProblemWhoseResultsAreAllNanCannotBeVerified) {
    const std::string line = std::string(padded) + " epilogue=constant;negate(0);log(1)";
    EXPECT_THAT([&] { trials_of({idle}, line.c_str()); },
                is_refused_with<Unsupported>("every result is NaN"));
}

TEST(Trials, AProblemLargerThanTheMemoryIsRefused) {
    const char* line = "gemm m=8000000 n=8000000 k=1 a=f32(1,0) b=f32(0,1) d=f32(8000000,1)";
    EXPECT_THAT([&] { trials_of({idle}, line); }, is_refused_with<Unsupported>("too large", "MiB"));
}

TEST(Trials, ARivalMustWinByMoreThanTheNoise) {
    const auto beats = [](double seconds, double spread, double holders_spread) {
        return detail::beats({"rival", "", seconds, spread}, {"default", "", 1, holders_spread});
    };
    EXPECT_TRUE(beats(0.95, 0.01, 0.01));
    EXPECT_FALSE(beats(0.99, 0, 0));
    EXPECT_FALSE(beats(0.95, 0.1, 0.01));
    EXPECT_FALSE(beats(0.95, 0.01, 0.1));
}

} // namespace
} // namespace tilework::test
