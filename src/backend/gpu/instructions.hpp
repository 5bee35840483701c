// What the host knows of each kind of instruction.
#pragma once

#include <string>
#include <string_view>

#include "tilework/dtype.hpp"
#include "tilework/kernel/tile/atom.hpp"

namespace tilework::detail::gpu {

/// As the vendors write it: "mma.sync", or "mfma" for any of its forms.
std::string_view kind_name(kernel::Instruction instruction);

/// As the kernel headers spell it.
std::string_view enumerator(kernel::Instruction instruction);

/// About how many products one multiprocessor makes with it in a clock.
double products_per_clock(kernel::Instruction instruction, int element_bytes);

/// Of the one instruction that an atom repeats, as "mfma_i32_32x32x16_i8". The types are spelt as in kernels.
std::string instruction_name(const kernel::Target& target, const kernel::Atom& atom, int element_bytes,
                             std::string_view a, std::string_view b);

inline kernel::Instruction best_instruction(const kernel::Target& target, DType input) {
    switch (input) {
    case DType::f16:
        return target.instructions.f16;
    case DType::bf16:
        return target.instructions.bf16;
    case DType::f32:
        return target.instructions.f32;
    case DType::f64:
        return target.instructions.f64;
    case DType::i8:
    case DType::u8:
        return target.instructions.i8;
    case DType::e4m3:
    case DType::e5m2:
        return target.fp8 == kernel::Fp8::ocp ? target.instructions.fp8 : kernel::Instruction::none;
    case DType::e4m3fnuz:
    case DType::e5m2fnuz:
        return target.fp8 == kernel::Fp8::fnuz ? target.instructions.fp8 : kernel::Instruction::none;
    default:
        return kernel::Instruction::none;
    }
}

} // namespace tilework::detail::gpu
