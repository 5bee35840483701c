// The instruction that each target must multiply with. It is written from the vendors' manuals, so that a
// wrong row in the table of targets cannot make it agree.
#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "disassembly/listing.hpp"
#include "hip/tools.hpp"

namespace tilework::test {

/// Each is a part of a line of the disassembly.
struct Mnemonics {
    std::string f16;
    std::string bf16;
    std::string f32;
    /// Small tiles take the 16×16 forms of MFMA.
    std::string small_f16 = f16;
};

struct Expectation {
    std::string target;
    Mnemonics mnemonics;
    bool representative = false;

    [[nodiscard]] bool is_amd() const { return target.starts_with("gfx"); }
};

inline void PrintTo(const Expectation& expectation, std::ostream* out) {
    for (const char letter : expectation.target) {
        *out << (letter == '-' ? '_' : letter);
    }
}

inline std::vector<Expectation> expectations() {
    const Mnemonics hmma{"HMMA.16816.F32 ", "HMMA.16816.F32.BF16", "FFMA"};
    const Mnemonics rdna2{"v_dot2c_f32_f16_dpp", "v_fma", "v_fma"};
    const Mnemonics wmma{"v_wmma_f32_16x16x16_f16", "v_wmma_f32_16x16x16_bf16", "fmac_f32"};
    std::vector<Expectation> all = {
        {"sm_90a", {"HGMMA.64x", "x16.F32.BF16", "FFMA"}, true},
        {"sm_89", hmma, true},
        {"compute_80", {"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "", ""}},
        {"gfx908",
         {"v_mfma_f32_32x32x8f16", "v_mfma_f32_32x32x4bf16", "v_mfma_f32_32x32x2f32",
          "v_mfma_f32_16x16x16f16"},
         true},
        {"gfx90a",
         {"v_mfma_f32_32x32x8f16", "v_mfma_f32_32x32x8bf16_1k", "v_mfma_f32_32x32x2f32",
          "v_mfma_f32_16x16x16f16"},
         true},
        {"gfx942",
         {"v_mfma_f32_32x32x8_f16", "v_mfma_f32_32x32x8_bf16", "v_mfma_f32_32x32x2_f32",
          "v_mfma_f32_16x16x16_f16"},
         true},
        {"gfx950",
         {"v_mfma_f32_32x32x16_f16", "v_mfma_f32_32x32x16_bf16", "v_mfma_f32_32x32x2_f32",
          "v_mfma_f32_16x16x32_f16"},
         true},
        {"gfx1030", rdna2, true},
        {"gfx1100", wmma, true},
        {"gfx1201", wmma, true},
    };
    for (const char* target : {"sm_80", "sm_86", "sm_87", "sm_100", "sm_120", "sm_121"}) {
        all.push_back({target, hmma});
    }
    for (const char* target :
         {"gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036", "gfx10-3-generic"}) {
        all.push_back({target, rdna2});
    }
    for (const char* target : {"gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153",
                               "gfx11-generic", "gfx1200", "gfx12-generic"}) {
        all.push_back({target, wmma});
    }
    return all;
}

template <class Condition>
std::vector<Expectation> expectations_where(Condition condition) {
    std::vector<Expectation> chosen = expectations();
    std::erase_if(chosen, [&](const Expectation& each) { return !std::invoke(condition, each); });
    return chosen;
}

/// Empty if the target's compiler and disassembler are there.
inline std::string absence_of_tools(const Expectation& expected) {
    try {
        const kernel::Target& target = detail::find_target(expected.target);
        (expected.is_amd() ? detail::jit::compile_code_object : detail::jit::compile_cubin)(empty_kernel,
                                                                                            target);
    } catch (const Unsupported& absence) {
        return absence.what();
    }
    return absence_of_disassembler(expected.target);
}

/// Every launch of the plan must do without scratch, and the one that multiplies must use `instruction`.
inline void expect_clean(const Plan& plan, const std::string& instruction) {
    std::size_t uses = 0;
    for (const CompiledKernel& kernel : plan.compile()) {
        const Listing listing = disassemble(kernel);
        EXPECT_EQ(listing.scratch_bytes, 0) << plan.kernel() << ", " << kernel.entry;
        uses += kernel.entry.starts_with("tilework_gemm") ? count(listing.lines, instruction) : 0;
    }
    EXPECT_GT(uses, 0) << plan.kernel() << " lacks " << instruction;
}

class OnATarget : public testing::TestWithParam<Expectation> {
protected:
    void SetUp() override { SKIP_FOR(absence_of_tools(GetParam())); }
};

} // namespace tilework::test
