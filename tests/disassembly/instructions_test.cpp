// Every target's real compiler emits the matrix instruction, and keeps the kernels in registers.
#include <gmock/gmock.h>

#include "disassembly/expectations.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

constexpr std::int64_t size = 4096;

Tensor square(DType dtype) {
    return {nullptr, dtype, {size, size}};
}

Plan large_product(const std::string& target, DType dtype, const std::string& kernel = "") {
    return plan_gemm(square(dtype), square(dtype).transposed(), square(dtype),
                     {.target = target, .kernel = kernel});
}

TEST(Expectations, CoverTheTable) {
    std::vector<std::string> expected;
    for (const Expectation& each : expectations()) {
        expected.push_back(each.target);
    }
    std::vector<std::string> listed;
    for (const TargetInfo& each : targets()) {
        listed.push_back(each.name);
    }
    EXPECT_THAT(listed, testing::UnorderedElementsAreArray(expected));
}

using EveryTarget = OnATarget;

TEST_P(EveryTarget, MultipliesF16WithItsInstruction) {
    expect_clean(large_product(GetParam().target, DType::f16), GetParam().mnemonics.f16);
}

INSTANTIATE_TEST_SUITE_P(Disassembly, EveryTarget, testing::ValuesIn(expectations()),
                         testing::PrintToStringParamName());

using Representative = OnATarget;

TEST_P(Representative, MultipliesBf16AndF32WithItsInstructions) {
    expect_clean(large_product(GetParam().target, DType::bf16), GetParam().mnemonics.bf16);
    expect_clean(large_product(GetParam().target, DType::f32), GetParam().mnemonics.f32);
}

class RepresentativeInFull : public OnATarget {
protected:
    const Tensor matrix = square(DType::f16);
    const Expression layer = gelu(acc + Tensor(nullptr, DType::f32, {size})) + matrix;
};

TEST_P(RepresentativeInFull, KeepsItsInstructionInTheOtherLayouts) {
    const Tensor turned = matrix.transposed();
    for (const auto& [a, b] : {std::pair(matrix, matrix), {turned, matrix}, {turned, turned}}) {
        expect_clean(plan_gemm(a, b, matrix, {.target = GetParam().target}), GetParam().mnemonics.f16);
    }
}

TEST_P(RepresentativeInFull, FusesAnEpilogueInRegisters) {
    expect_clean(
        plan_gemm(matrix, matrix.transposed(), matrix, {.epilogue = layer, .target = GetParam().target}),
        GetParam().mnemonics.f16);
}

TEST_P(RepresentativeInFull, RepacksAndSplitsKInRegisters) {
    const Tensor ragged(nullptr, DType::f16, {64, 8191}, {16382, 2}, {});
    const Tensor d(nullptr, DType::f16, {64, 64});
    const Plan plan =
        plan_gemm(ragged, ragged.transposed(), d,
                  {.activation = Activation::silu, .target = GetParam().target, .kernel = "split8"});
    const auto named = [](const char* entry) { return testing::Field(&CompiledKernel::entry, entry); };
    EXPECT_THAT(plan.compile(),
                testing::IsSupersetOf({named("tilework_repack"), named("tilework_sum_partials")}));
    expect_clean(plan, GetParam().mnemonics.small_f16);
}

const auto representatives = testing::ValuesIn(expectations_where(&Expectation::representative));
INSTANTIATE_TEST_SUITE_P(Disassembly, Representative, representatives, testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(full_Disassembly, RepresentativeInFull, representatives,
                         testing::PrintToStringParamName());

TEST(Disassembly, Rdna2SharesOperandsWithDpp8AndItsFallbackDoesNot) {
    SKIP_FOR(absence_of_tools({"gfx1030", {}}));
    const auto lines = [](const char* kernel) {
        return disassemble(large_product("gfx1030", DType::f16, kernel).compile().at(0)).lines;
    };
    const std::vector<std::string> shared = lines("dot2_dpp8_128x128");
    EXPECT_GT(count(shared, "dpp8:[7,7,7,7,7,7,7,7]"), 0);
    EXPECT_EQ(count(shared, "dpp8:["), count(shared, "v_dot2"));
    const std::vector<std::string> plain = lines("dot2_128x128");
    EXPECT_GT(count(plain, "v_dot2"), 0);
    EXPECT_EQ(count(plain, "dpp8"), 0);
}

TEST(Disassembly, ScratchIsCaughtInEachKindOfCode) {
    for (const Expectation& each : {Expectation{"gfx942", {}}, {"sm_89", {}}, {"compute_80", {}}}) {
        SKIP_FOR(absence_of_tools(each));
        CompiledKernel kernel = large_product(each.target, DType::f16).compile().at(0);
        const std::string source = "extern \"C\" __attribute__((global)) void spills(int* x) {"
                                   "    volatile int table[256]; table[*x] = 1; *x = table[7];"
                                   "}";
        const auto compile = each.is_amd() ? detail::jit::compile_code_object : detail::jit::compile_cubin;
        kernel.binary = compile(source, detail::find_target(each.target)).code;
        EXPECT_GT(disassemble(kernel).scratch_bytes, 0) << each.target;
    }
}

} // namespace
} // namespace tilework::test
