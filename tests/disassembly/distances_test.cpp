// The real code of distances holds the matrix instruction, and that of searches compiles for each kind of
// wave.
#include <algorithm>

#include "disassembly/expectations.hpp"
#include "support/distance_plans.hpp"

namespace tilework::test {
namespace {

auto named(const std::vector<std::string>& targets) {
    return testing::ValuesIn(expectations_where(
        [&](const Expectation& each) { return std::ranges::count(targets, each.target) > 0; }));
}

std::size_t uses_of(const Plan& plan, const Mnemonics& mnemonics) {
    std::size_t uses = 0;
    for (const CompiledKernel& kernel : plan.compile()) {
        const Listing listing = disassemble(kernel);
        EXPECT_FALSE(listing.lines.empty()) << kernel.entry;
        uses += count(listing.lines, mnemonics.f16) + count(listing.lines, mnemonics.small_f16);
    }
    return uses;
}

using Distances = OnATarget;

TEST_P(Distances, OfF16UseTheMatrixInstruction) {
    const Plan plan = distance_plan(DType::f16, 4096, 4096, 512, {.target = GetParam().target});
    EXPECT_GT(uses_of(plan, GetParam().mnemonics), 0) << to_string(plan);
}

INSTANTIATE_TEST_SUITE_P(Disassembly, Distances, named({"gfx1100", "gfx1150", "gfx942", "sm_90a"}),
                         testing::PrintToStringParamName());

using Searches = OnATarget;

TEST_P(Searches, CompileWithASinkWithSlabsAndForOneQuery) {
    for (const std::int64_t k : {10, 100}) {
        const Plan plan = search_plan(GetParam().target, 4096, 1'000'000, k);
        EXPECT_GT(uses_of(plan, GetParam().mnemonics), 0) << to_string(plan);
    }
    EXPECT_FALSE(search_plan(GetParam().target, 1, 1'000'000, 10).compile().empty());
}

INSTANTIATE_TEST_SUITE_P(full_Disassembly, Searches, named({"gfx1100", "gfx942", "sm_80"}),
                         testing::PrintToStringParamName());

} // namespace
} // namespace tilework::test
