// AMD's kernels cannot be timed without the hardware, so the inner loop of the large f16 product is read.
#include <gmock/gmock.h>

#include "disassembly/expectations.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

CompiledKernel large_kernel(const std::string& target) {
    const Tensor square(nullptr, DType::f16, {4096, 4096});
    return plan_gemm(square, square.transposed(), square, {.target = target}).compile().at(0);
}

std::vector<std::string> missed_bars(const CompiledKernel& kernel, const std::string& instruction) {
    const Listing listing = disassemble(kernel);
    const std::vector<std::string> loop = inner_loop(listing, instruction);
    const std::size_t products = count(loop, instruction);
    const std::size_t wide_loads = count(loop, "global_load_dwordx4") + count(loop, "global_load_b128");
    std::vector<std::string> missed;
    const auto require = [&](bool met, const char* bar) {
        if (!met) {
            missed.emplace_back(bar);
        }
    };
    require(products > 0, "the matrix instruction");
    require(wide_loads > 0 && wide_loads == count(loop, "global_load"), "128-bit loads");
    require(count(loop, "ds_read") + count(loop, "ds_load") ==
                count(loop, "ds_read_b128") + count(loop, "ds_load_b128"),
            "128-bit reads of LDS");
    require(4 * count_under_loads(loop, instruction) >= 3 * products, "loads ahead of 3 in 4 products");
    require(listing.scratch_bytes == 0, "no scratch");
    // Scalar registers spill to the lanes of vector registers, and those on CDNA to accumulator registers.
    require(count(loop, "lane_b32") + count(loop, "v_accvgpr") == 0, "no spills to other registers");
    return missed;
}

using InnerLoop = OnATarget;

TEST_P(InnerLoop, MeetsTheStaticBars) {
    EXPECT_THAT(missed_bars(large_kernel(GetParam().target), GetParam().mnemonics.f16), testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(full_Amd, InnerLoop, testing::ValuesIn(expectations_where(&Expectation::is_amd)),
                         testing::PrintToStringParamName());

using InnerLoopFromHiprtc = OnATarget;

TEST_P(InnerLoopFromHiprtc, MeetsTheStaticBars) {
    SKIP_FOR(absence_of_rocm());
    const Setting hiprtc("TILEWORK_HIPRTC", real_hiprtc);
    const Setting no_clang("TILEWORK_CLANG", "");
    EXPECT_THAT(missed_bars(large_kernel(GetParam().target), GetParam().mnemonics.f16), testing::IsEmpty());
}

// HIP 6.3 is older than gfx950.
INSTANTIATE_TEST_SUITE_P(full_Amd, InnerLoopFromHiprtc,
                         testing::ValuesIn(expectations_where([](const Expectation& each) {
                             return each.is_amd() && each.representative && each.target != "gfx950";
                         })),
                         testing::PrintToStringParamName());

/// Faults planted in the shipped kernel, by redefining a function that its loop calls.
class PlantedFault : public testing::Test {
protected:
    void SetUp() override { SKIP_FOR(absence_of_tools({"gfx942", {}})); }

    static std::vector<std::string> missed_with(const std::string& definitions) {
        CompiledKernel kernel = large_kernel("gfx942");
        const std::string source =
            "#include \"tilework/kernel/isa/device.hpp\"\n" + definitions + kernel.source;
        kernel.binary = detail::jit::compile_code_object(source, detail::find_target("gfx942")).code;
        return missed_bars(kernel, "v_mfma");
    }
};

TEST_F(PlantedFault, NarrowLoadsAreCaught) {
    EXPECT_THAT(missed_with(R"(
        template <class T>
        TW_DEVICE T load_by_words(const T* address) {
            T value;
            for (unsigned i = 0; i < sizeof(T) / 4; ++i) {
                value.values[i] = tilework::kernel::load_global(address->values + (i ^ 1) * 5);
            }
            return value;
        }
        #include "tilework/kernel/tile/copy.hpp"
        #define load_global load_by_words
        #include "tilework/kernel/loop/strided_view.hpp"
        #undef load_global
    )"),
                testing::Contains("128-bit loads"));
}

TEST_F(PlantedFault, AnEarlyWaitIsCaught) {
    EXPECT_THAT(
        missed_with("#define keep_instruction_order() "
                    "(keep_instruction_order(), __builtin_amdgcn_s_waitcnt(0), keep_instruction_order())\n"),
        testing::ElementsAre("loads ahead of 3 in 4 products"));
}

} // namespace
} // namespace tilework::test
