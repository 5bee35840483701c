// The real code of the other input types, in a pairwise cover of instructions, types, layouts and hooks.
#include <gmock/gmock.h>

#include "disassembly/expectations.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

using enum DType;

struct Case {
    std::string target;
    DType a;
    DType b;
    /// A part of a line of the disassembly, from the vendor's manual.
    std::string mnemonic;
    /// What the plan calls it.
    std::string instruction;
    /// Of the scales along K, which B has, and A too unless it has 16 bits.
    int scale_depth = 0;
    /// K is the outer axis of both inputs.
    bool turned = false;
    std::int64_t rows = 4096;
    std::int64_t columns = 4096;
};

void PrintTo(const Case& each, std::ostream* out) {
    *out << each.target << '_' << name(each.a) << '_' << name(each.b) << '_' << each.rows << '_'
         << each.scale_depth << (each.turned ? "_turned" : "");
}

// clang-format off
const std::vector<Case> cases = {
    {"sm_80", f64, f64, "DMMA.884", "mma.sync.m8n8k4.f64.f64"},
    {"sm_90a", f64, f64, "DMMA.16x8x4", "mma.sync.m16n8k4.f64.f64", 0, true},
    {"sm_80", f32, f32, "HMMA.1688.F32.TF32", "mma.sync.m16n8k8.tf32.tf32"},
    {"sm_86", u8, i8, "IMMA.16832.U8.S8", "mma.sync.m16n8k32.u8.s8", 0, true},
    {"sm_89", e4m3, e5m2, "QMMA.16832.F32.E4M3.E5M2", "mma.sync.m16n8k32.e4m3.e5m2", 128},
    {"sm_120", e5m2, e4m3, "QMMA.16832.F32.E5M2.E4M3", "mma.sync.m16n8k32.e5m2.e4m3"},
    {"sm_89", bf16, i4, "HMMA.16816.F32.BF16", "mma.sync.m16n8k16", 128, false, 16},
    {"sm_80", f16, i8, "HMMA.16816.F32 ", "mma.sync.m16n8k16", 64},
    {"gfx908", f64, f64, "v_fma_f64", "fma"},
    {"gfx908", i8, i8, "v_mfma_i32_32x32x8i8", "mfma_i32_32x32x8_i8", 0, true},
    {"gfx90a", f64, f64, "v_mfma_f64_16x16x4f64", "mfma_f64_16x16x4_f64"},
    {"gfx90a", e5m2, e4m3fnuz, "v_mfma_f32_32x32x8bf16_1k", "mfma_f32_32x32x8_bf16", 0, false, 4096, 512},
    {"gfx90a", f16, e5m2, "v_mfma_f32_16x16x4f32", "mfma_f32_16x16x4_f32", 0, false, 16},
    {"gfx942", f32, f32, "v_mfma_f32_32x32x4_xf32", "mfma_f32_32x32x4_xf32"},
    {"gfx942", u8, u8, "v_mfma_i32_32x32x16_i8", "mfma_i32_32x32x16_i8"},
    {"gfx942", e4m3fnuz, e5m2fnuz, "v_mfma_f32_32x32x16_fp8_bf8", "mfma_f32_32x32x16_fp8_bf8", 128},
    {"gfx942", f16, i4, "v_mfma_f32_16x16x16_f16", "mfma_f32_16x16x16_f16", 32, false, 16},
    {"gfx950", i8, u8, "v_mfma_i32_32x32x32_i8", "mfma_i32_32x32x32_i8"},
    {"gfx950", e5m2, e4m3, "v_mfma_f32_32x32x16_bf8_fp8", "mfma_f32_32x32x16_bf8_fp8", 0, true},
    {"gfx950", e4m3, e4m3, "v_mfma_scale_f32_32x32x64_f8f6f4", "mfma_scale_f32_32x32x64_f8f6f4", 32},
    {"gfx950", e2m1, e2m1, "blgp:4", "mfma_scale_f32_32x32x64_f8f6f4", 32},
    {"gfx1030", i8, u8, "v_dot4c_i32_i8", "dot4"},
    {"gfx1030", u8, u8, "v_dot4_u32_u8", "dot4", 0, true},
    {"gfx1030", bf16, i4, "v_fma", "fma", 128},
    {"gfx1100", u8, i8, "v_wmma_i32_16x16x16_iu8", "wmma_i32_16x16x16_iu8"},
    {"gfx1100", f16, e2m1, "v_wmma_f32_16x16x16_f16", "wmma_f32_16x16x16_f16", 32},
    {"gfx1100", f64, f64, "v_fma_f64", "fma", 0, true},
    {"gfx1201", i8, i8, "v_wmma_i32_16x16x16_iu8", "wmma_i32_16x16x16_iu8", 0, true},
    {"gfx1201", e4m3, e5m2, "v_wmma_f32_16x16x16_fp8_bf8", "wmma_f32_16x16x16_fp8_bf8", 128},
};
// clang-format on

Plan plan_of(const Case& given) {
    constexpr std::int64_t depth = 4096;
    const auto along_k = [&](DType dtype, std::int64_t extent) {
        return given.turned ? Tensor(nullptr, dtype, {depth, extent}).transposed()
                            : Tensor(nullptr, dtype, {extent, depth});
    };
    GemmOptions options{.precision = given.a == f32 ? Precision::tf32 : Precision::f32,
                        .target = given.target};
    if (given.scale_depth > 0) {
        const DType scale = given.scale_depth == 32 && given.b != i4 ? e8m0 : f32;
        options.scale_b = Tensor(nullptr, scale, {depth / given.scale_depth, given.columns});
        if (size_in_bits(given.a) < 16) {
            options.scale_a = Tensor(nullptr, scale, {given.rows, depth / given.scale_depth});
        }
    }
    const Tensor a = along_k(given.a, given.rows);
    const Tensor b = along_k(given.b, given.columns).transposed();
    // The largest tile is the one that is short of registers.
    options.kernel = given.rows == 16 ? "16x128_split1" : "_128x";
    return plan_gemm(a, b, Tensor(nullptr, gemm_dtype(a, b, options), {given.rows, given.columns}), options);
}

class InputTypes : public testing::TestWithParam<Case> {
protected:
    void SetUp() override { SKIP_FOR(absence_of_tools({GetParam().target, {}})); }
};

TEST_P(InputTypes, AreMultipliedByTheInstructionThatThePlanNames) {
    const Plan plan = plan_of(GetParam());
    EXPECT_EQ(plan.instruction(), GetParam().instruction);
    expect_clean(plan, GetParam().mnemonic);
}

INSTANTIATE_TEST_SUITE_P(full_Disassembly, InputTypes, testing::ValuesIn(cases),
                         testing::PrintToStringParamName());

using InputTypesWithHiprtc = InputTypes;

TEST_P(InputTypesWithHiprtc, AreMultipliedByTheSameInstruction) {
    SKIP_FOR(absence_of_rocm());
    const Setting hiprtc("TILEWORK_HIPRTC", real_hiprtc);
    const Setting no_clang("TILEWORK_CLANG", "");
    expect_clean(plan_of(GetParam()), GetParam().mnemonic);
}

/// A sample, since compiling is what these tests cost. HIP 6.3 is older than gfx950.
std::vector<Case> cases_for_hiprtc() {
    std::vector<Case> chosen = cases;
    std::erase_if(chosen, [](const Case& each) {
        return (each.target != "gfx942" && each.target != "gfx1201") || each.turned;
    });
    return chosen;
}

INSTANTIATE_TEST_SUITE_P(full_Disassembly, InputTypesWithHiprtc, testing::ValuesIn(cases_for_hiprtc()),
                         testing::PrintToStringParamName());

} // namespace
} // namespace tilework::test
