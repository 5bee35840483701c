// AMD's builtins under their own names, so that isa/amd_matrix.hpp runs in the emulator as it is.
#pragma once

#include "tilework/kernel/isa/emulated/threads.hpp"

namespace tilework::kernel {

namespace isa {

template <class Registers>
struct Operand {
    Registers registers;
};

template <class Input, class Sums>
TW_DEVICE Sums call_builtin(const char* name, Operand<Input> a, Operand<Input> b, Operand<Sums> sums,
                            AmdModifiers modifiers = {}) {
    const AmdOperands operands{&a, &b, sizeof(Input), &sums, sizeof(Sums), modifiers};
    machine->amd_matrix(name, &operands);
    return sums.registers;
}

/// Stands for an operand that the models know only as a literal 0 or `false`.
struct Zero {
    consteval Zero(int value) {
        if (value != 0) {
            __builtin_trap();
        }
    }
};

} // namespace isa

TW_DEVICE void keep_instruction_order() {}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the names are AMD's.

// MFMA's last three operands move parts of A and B between lanes.
#define TW_MFMA_BUILTIN(name)                                                                                \
    TW_DEVICE auto __builtin_amdgcn_##name(auto a, auto b, auto sums, isa::Zero, isa::Zero, isa::Zero) {     \
        return isa::call_builtin("__builtin_amdgcn_" #name, a, b, sums);                                     \
    }
#define TW_MFMA_BUILTINS(sum, name_16, name_32)                                                              \
    TW_MFMA_BUILTIN(mfma_##sum##_16x16x##name_16)                                                            \
    TW_MFMA_BUILTIN(mfma_##sum##_32x32x##name_32)
#define TW_SCALED_BUILTIN(name)                                                                              \
    TW_DEVICE auto name(auto a, auto b, auto sums, int a_code, int b_code, isa::Zero, u32 a_scale,           \
                        isa::Zero, u32 b_scale) {                                                            \
        return isa::call_builtin(#name, a, b, sums, {a_code, b_code, a_scale, b_scale});                     \
    }
#define TW_WMMA_BUILTIN(name)                                                                                \
    TW_DEVICE auto name(auto a, auto b, auto sums) {                                                         \
        return isa::call_builtin(#name, a, b, sums);                                                         \
    }
#define TW_INTEGER_WMMA_BUILTIN(name)                                                                        \
    TW_DEVICE auto name(bool a_signed, auto a, bool b_signed, auto b, auto sums, isa::Zero) {                \
        return isa::call_builtin(#name, a, b, sums, {a_signed, b_signed});                                   \
    }

TW_MFMA_BUILTIN(mfma_f64_16x16x4f64)
TW_MFMA_BUILTINS(f32, 4f32, 2f32)
TW_MFMA_BUILTINS(f32, 8_xf32, 4_xf32)
TW_MFMA_BUILTINS(f32, 16f16, 8f16)
TW_MFMA_BUILTINS(f32, 32_f16, 16_f16)
TW_MFMA_BUILTINS(f32, 8bf16, 4bf16)
TW_MFMA_BUILTINS(f32, 16bf16_1k, 8bf16_1k)
TW_MFMA_BUILTINS(f32, 32_bf16, 16_bf16)
TW_MFMA_BUILTINS(f32, 32_fp8_fp8, 16_fp8_fp8)
TW_MFMA_BUILTINS(f32, 32_fp8_bf8, 16_fp8_bf8)
TW_MFMA_BUILTINS(f32, 32_bf8_fp8, 16_bf8_fp8)
TW_MFMA_BUILTINS(f32, 32_bf8_bf8, 16_bf8_bf8)
TW_MFMA_BUILTINS(i32, 16i8, 8i8)
TW_MFMA_BUILTINS(i32, 32_i8, 16_i8)
TW_MFMA_BUILTINS(i32, 64_i8, 32_i8)
TW_SCALED_BUILTIN(__builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4)
TW_SCALED_BUILTIN(__builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4)
TW_WMMA_BUILTIN(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32)
TW_WMMA_BUILTIN(__builtin_amdgcn_wmma_f32_16x16x16_bf16_w32)
TW_WMMA_BUILTIN(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12)
TW_WMMA_BUILTIN(__builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12)
TW_WMMA_BUILTIN(__builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12)
TW_WMMA_BUILTIN(__builtin_amdgcn_wmma_f32_16x16x16_fp8_bf8_w32_gfx12)
TW_WMMA_BUILTIN(__builtin_amdgcn_wmma_f32_16x16x16_bf8_fp8_w32_gfx12)
TW_WMMA_BUILTIN(__builtin_amdgcn_wmma_f32_16x16x16_bf8_bf8_w32_gfx12)
TW_INTEGER_WMMA_BUILTIN(__builtin_amdgcn_wmma_i32_16x16x16_iu8_w32)
TW_INTEGER_WMMA_BUILTIN(__builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12)

#undef TW_MFMA_BUILTIN
#undef TW_MFMA_BUILTINS
#undef TW_SCALED_BUILTIN
#undef TW_WMMA_BUILTIN
#undef TW_INTEGER_WMMA_BUILTIN

TW_DEVICE i32 __builtin_amdgcn_sdot4(i32 a, i32 b, i32 sum, isa::Zero /*clamp*/) {
    return static_cast<i32>(
        isa::machine->dot4(static_cast<u32>(a), static_cast<u32>(b), static_cast<u32>(sum), true));
}

TW_DEVICE u32 __builtin_amdgcn_udot4(u32 a, u32 b, u32 sum, isa::Zero /*clamp*/) {
    return isa::machine->dot4(a, b, sum, false);
}

/// The hardware's clamp keeps the result between 0 and 1.
TW_DEVICE f32 __builtin_amdgcn_fdot2(isa::Operand<u32> a, isa::Operand<u32> b, f32 sum, bool clamp) {
    const f32 result = isa::machine->fdot2(a.registers, b.registers, sum);
    return clamp ? lesser(greater(result, 0.0F), 1.0F) : result;
}

TW_DEVICE u32 __builtin_amdgcn_mov_dpp8(u32 value, u32 selector) {
    return isa::machine->mov_dpp8(value, selector);
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

} // namespace tilework::kernel
