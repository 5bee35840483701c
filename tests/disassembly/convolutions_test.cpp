// The real code of convolutions holds the matrix instruction, and needs no scratch memory.
#include "disassembly/expectations.hpp"
#include "support/conv_plans.hpp"

namespace tilework::test {
namespace {

void expect_clean_in_any_tile(const Plan& plan, const Mnemonics& mnemonics) {
    std::size_t uses = 0;
    for (const CompiledKernel& kernel : plan.compile()) {
        const Listing listing = disassemble(kernel);
        EXPECT_EQ(listing.scratch_bytes, 0) << plan.kernel() << ", " << kernel.entry;
        uses += count(listing.lines, mnemonics.f16) + count(listing.lines, mnemonics.small_f16);
    }
    EXPECT_GT(uses, 0) << to_string(plan);
}

using Convolutions = OnATarget;

TEST_P(Convolutions, OfF16UseTheMatrixInstruction) {
    const auto [forward, of_data, of_weights] = layer_plans(GetParam().target);
    expect_clean_in_any_tile(forward, GetParam().mnemonics);
    if (GetParam().representative) {
        expect_clean_in_any_tile(of_data, GetParam().mnemonics);
        expect_clean_in_any_tile(of_weights, GetParam().mnemonics);
    }
}

INSTANTIATE_TEST_SUITE_P(full_Disassembly, Convolutions,
                         testing::ValuesIn(expectations_where([](const Expectation& each) {
                             return each.representative || each.target.starts_with("gfx115");
                         })),
                         testing::PrintToStringParamName());

} // namespace
} // namespace tilework::test
