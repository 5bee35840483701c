// The counts of instructions and bank conflicts, and what they say of the shipped kernels.
#include <algorithm>

#include <gmock/gmock.h>

#include "emulator/product.hpp"
#include "emulator/tiny_kernel.hpp"

namespace tilework::test {
namespace {

/// Of one wave, in which each lane reads a T at `address`.
std::int64_t conflicts(const std::string& target, const std::string& type, const std::string& address) {
    TinyKernel tiny(target, "if (thread == lane) load_shared<" + type + ">(shared + (" + address + "));");
    return tiny.run().bank_conflicts;
}

TEST(BankConflicts, AreTheExtraTurnsOfEachPhase) {
    EXPECT_EQ(conflicts("sm_80", "f32", "4 * lane"), 0);
    EXPECT_EQ(conflicts("sm_80", "f32", "128 * lane"), 31);
    EXPECT_EQ(conflicts("sm_80", "Vector<f32, 4>", "32 * lane"), 4);
    EXPECT_EQ(conflicts("gfx942", "f32", "8 * lane"), 2);
}

TEST(BankConflicts, SpareLanesThatShareAWord) {
    EXPECT_EQ(conflicts("sm_80", "u16", "lane % 2 * 2"), 0);
}

TEST(BankConflicts, FollowTheChipsPhasesAndBanks) {
    // CDNA serves lane 20 together with lane 0, and RDNA4 with lanes 16 to 23.
    const std::string address = "lane == 0 ? 0 : lane == 20 ? 128 : 16";
    EXPECT_EQ(conflicts("gfx942", "Vector<f32, 4>", address), 1);
    EXPECT_EQ(conflicts("gfx1201", "Vector<f32, 4>", address), 0);
    EXPECT_EQ(conflicts("gfx942", "u64", "lane % 2 * 128"), 4);
    EXPECT_EQ(conflicts("gfx950", "u64", "lane % 2 * 128"), 0);
}

struct Expectation {
    std::string target;
    std::string instruction;
    /// The multiply-adds of one.
    int products;
};

void PrintTo(const Expectation& expectation, std::ostream* out) {
    std::string name = expectation.target;
    std::ranges::replace(name, '-', '_');
    *out << name;
}

std::vector<Expectation> expectations() {
    std::vector<Expectation> all;
    for (const TargetInfo& target : targets()) {
        const auto add = [&](const char* instruction, int products) {
            all.push_back({target.name, instruction, products});
        };
        if (target.family == "hopper") {
            add("wgmma.m64n256k16", 64 * 256 * 16);
        } else if (target.family == "nvidia") {
            add("mma.sync.m16n8k16", 16 * 8 * 16);
        } else if (target.name == "gfx950") {
            add("mfma_f32_32x32x16_f16", 32 * 32 * 16);
        } else if (target.family == "cdna") {
            add("mfma_f32_32x32x8f16", 32 * 32 * 8);
        } else if (target.family == "rdna2") {
            add("fdot2", 32 * 2);
        } else {
            add(target.family == "rdna3" ? "wmma_f32_16x16x16_f16_w32" : "wmma_f32_16x16x16_f16_w32_gfx12",
                16 * 16 * 16);
        }
    }
    return all;
}

/// The kernel that the target takes for 4096³.
std::string large_kernel(const std::string& target) {
    constexpr std::int64_t side = 4096;
    const auto matrix = [](std::int64_t index) {
        // A plan for a target never touches the memory.
        return Tensor(reinterpret_cast<const void*>((index + 1) * side * side * 2), DType::f16, {side, side});
    };
    return plan_gemm(matrix(0), matrix(1).transposed(), matrix(2), {.target = target}).kernel();
}

class LargeGemm : public testing::TestWithParam<Expectation> {};

TEST_P(LargeGemm, MultipliesWithTheFamilysInstructionAndHasNoBankConflicts) {
    const Expectation& expected = GetParam();
    constexpr int side = 256;
    constexpr int depth = 64;
    Product product(side, side, depth);
    const Plan plan = product.plan("emu:" + expected.target, large_kernel(expected.target));
    const emulator::Counts counts = emulator::observe([&] { plan.run(); });
    EXPECT_EQ(product.wrong_elements(), 0);
    EXPECT_THAT(counts.instructions, testing::Contains(testing::Pair(
                                         expected.instruction, side * side * depth / expected.products)));
    EXPECT_EQ(counts.bank_conflicts, 0) << plan.kernel();
}

INSTANTIATE_TEST_SUITE_P(full_EveryTarget, LargeGemm, testing::ValuesIn(expectations()),
                         testing::PrintToStringParamName());

} // namespace
} // namespace tilework::test
