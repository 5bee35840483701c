// The real code of attention multiplies with the target's instruction, and keeps its tiles in registers.
#include "tilework/attention.hpp"

#include "disassembly/expectations.hpp"

namespace tilework::test {
namespace {

void expect_clean_attention(const Plan& plan, const std::string& instruction) {
    for (const CompiledKernel& kernel : plan.compile()) {
        const Listing listing = disassemble(kernel);
        EXPECT_EQ(listing.scratch_bytes, 0) << plan.kernel() << ", " << kernel.entry;
        EXPECT_EQ(kernel.compiler_log.find("serialized"), std::string::npos) << plan.kernel();
        if (kernel.entry.starts_with("tilework_attention")) {
            EXPECT_GT(count(listing.lines, instruction), 0) << plan.kernel() << " lacks " << instruction;
        }
    }
}

void expect_clean_in_both_directions(std::int64_t head_size, AttentionOptions options,
                                     const std::string& instruction) {
    const Tensor x(nullptr, DType::f16, {4, 16, 4096, head_size});
    options.lse = Tensor(nullptr, DType::f32, {4, 16, 4096});
    expect_clean_attention(plan_attention(x, x, x, x, options), instruction);
    expect_clean_attention(plan_attention_backward(x, x, x, x, {x, x, x, x}, options), instruction);
}

using Attention = OnATarget;

TEST_P(Attention, UsesTheMatrixInstructionAndNoScratchMemory) {
    expect_clean_in_both_directions(128, {.causal = true, .target = GetParam().target},
                                    GetParam().mnemonics.small_f16);
}

INSTANTIATE_TEST_SUITE_P(full_Disassembly, Attention,
                         testing::ValuesIn(expectations_where([](const Expectation& each) {
                             return each.representative;
                         })),
                         testing::PrintToStringParamName());

using HopperAttention = OnATarget;

TEST_P(HopperAttention, KeepsOtherHeadsAndMasksInRegisters) {
    const std::string& target = GetParam().target;
    expect_clean_in_both_directions(64, {.mask = Tensor(nullptr, DType::f16, {4096}), .target = target},
                                    "HGMMA");
    expect_clean_in_both_directions(256, {.target = target}, "HGMMA");
    const Tensor q(nullptr, DType::f16, {8, 32, 1, 128});
    const Tensor cache(nullptr, DType::f16, {8, 8, 8192, 128});
    expect_clean_attention(plan_attention(q, cache, cache, q, {.target = target}), "HMMA");
}

TEST_P(HopperAttention, RaisesABlocksScoresWhileTheBlockBeforeIsSummed) {
    const Tensor x(nullptr, DType::f16, {4, 16, 4096, 128});
    const Listing listing =
        disassemble(plan_attention(x, x, x, x, {.target = GetParam().target}).compile().at(0));
    const auto wait_for = [&](auto from, const char* pending) {
        return std::find_if(from, listing.lines.end(), [&](const std::string& line) {
            return line.find(std::string("WARPGROUP.DEPBAR.LE gsb0, ") + pending) != std::string::npos;
        });
    };
    const auto scores_done = wait_for(listing.lines.begin(), "0x1");
    // A lane has 64 scores of a block of 128 keys.
    EXPECT_GE(count({scores_done, wait_for(scores_done, "0x0")}, "MUFU.EX2"), 64);
}

INSTANTIATE_TEST_SUITE_P(full_Disassembly, HopperAttention,
                         testing::ValuesIn(expectations_where([](const Expectation& each) {
                             return each.target == "sm_90a";
                         })),
                         testing::PrintToStringParamName());

} // namespace
} // namespace tilework::test
