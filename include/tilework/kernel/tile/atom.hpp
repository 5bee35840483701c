// Atoms: what one warp multiplies in one step with each kind of instruction, and who holds which element.
#pragma once

#include "tilework/kernel/targets.hpp"
#include "tilework/kernel/tile/matrix_layouts.hpp"
#include "tilework/kernel/tile/view.hpp"

namespace tilework::kernel {

/// `a` is M×K, `b` is N×K and `c` is M×N. The order of K is free as long as A and B agree on it, so where an
/// instruction takes less than 16 bytes from a lane, an atom gives the lane 16 contiguous ones for several.
struct Atom {
    Instruction instruction;
    Layout a;
    Layout b;
    Layout c;

    [[nodiscard]] TW_INLINE constexpr int rows() const { return c.shape().row; }
    [[nodiscard]] TW_INLINE constexpr int columns() const { return c.shape().column; }
    [[nodiscard]] TW_INLINE constexpr int depth() const { return a.shape().column; }
};

/// Two instructions side by side, so that one ldmatrix loads either operand.
TW_INLINE constexpr Atom mma_sync_atom(int element_bytes) {
    const int run = greater(4 / element_bytes, 1);
    const Digits lanes{{across(4, run), down(8)}};
    if (element_bytes == 8) {
        const Layout operand{.registers = {{down(2, 8)}}, .lanes = lanes};
        return {Instruction::mma_sync, operand, operand, fragment_layout()};
    }
    return {Instruction::mma_sync,
            {.registers = {{across(run), down(2, 8), across(2, 4 * run)}}, .lanes = lanes},
            {.registers = {{across(run), across(2, 4 * run), down(2, 8)}}, .lanes = lanes},
            fragment_layout()};
}

/// `size` is 16 or 32. Sums of 32 bits lie in runs of four rows, and those of f64 in runs of one.
TW_INLINE constexpr Atom mfma_atom(Instruction instruction, int run, int size, int sum_run = 4) {
    const int groups = 64 / size;
    const Layout operand{.registers = {{across(run)}}, .lanes = {{down(size), across(groups, run)}}};
    const Layout c{.registers =
                       Digits{{down(sum_run)}}.then(down(size / (sum_run * groups), sum_run * groups)),
                   .lanes = {{across(size), down(groups, sum_run)}}};
    return {instruction, operand, operand, c};
}

/// Of the elements of K that share a scale in an MX format.
inline constexpr int mx_depth = 32;

/// The scales fix the order of K. A lane holds one block of 4-bit numbers, or halves of two of 8-bit ones.
TW_INLINE constexpr Atom scaled_mfma_atom(int a_bits, int b_bits, int size) {
    Atom atom = mfma_atom(Instruction::mfma_scaled, mx_depth, size);
    Layout halves = mfma_atom(Instruction::mfma_scaled, mx_depth / 2, size).a;
    halves.registers = halves.registers.then(across(2, atom.depth() / 2));
    atom.a = a_bits == 4 ? atom.a : halves;
    atom.b = b_bits == 4 ? atom.b : halves;
    return atom;
}

TW_INLINE constexpr Atom repeated_wmma_atom() {
    constexpr Layout operand{.registers = {{across(16)}}, .lanes = {{down(16), down(2, 0)}}};
    constexpr Layout c{.registers = {{down(8, 2)}}, .lanes = {{across(16), down(2)}}};
    return {Instruction::wmma_repeated, operand, operand, c};
}

TW_INLINE constexpr Atom wmma_atom(int run) {
    const Layout operand{.registers = {{across(run)}}, .lanes = {{down(16), across(2, run)}}};
    constexpr Layout c{.registers = {{down(8)}}, .lanes = {{across(16), down(2, 8)}}};
    return {Instruction::wmma, operand, operand, c};
}

/// Each lane loads one row of A and reads the other seven from its neighbours' registers.
TW_INLINE constexpr Atom dpp8_atom(int run) {
    return {Instruction::dot2_dpp8,
            {.registers = {{across(run)}}, .lanes = {{down(8), down(4, 0)}}},
            {.registers = {{across(run)}}, .lanes = {{down(32)}}},
            {.registers = {{down(8)}}, .lanes = {{across(32)}}}};
}

/// Each lane makes one element from its own row of A and column of B.
TW_INLINE constexpr Atom dot_atom(Instruction instruction, int run, int lanes) {
    return {instruction,
            {.registers = {{across(run)}}, .lanes = {{down(8, 0), down(lanes / 8)}}},
            {.registers = {{across(run)}}, .lanes = {{down(8), down(lanes / 8, 0)}}},
            {.lanes = {{across(8), down(lanes / 8)}}}};
}

/// Each lane makes the outer product of `run` rows of A and `run` columns of B. Neighbouring lanes share one
/// or the other, which halves the turns that NVIDIA's shared memory takes to serve them.
TW_INLINE constexpr Atom fma_atom(int run, int lanes) {
    const Digit lower = down(lanes / 16, 2 * run);
    return {Instruction::fma,
            {.registers = {{down(run)}}, .lanes = {{down(2, run), down(8, 0), lower}}},
            {.registers = {{down(run)}}, .lanes = {{down(2, 0), down(8, run), down(lanes / 16, 0)}}},
            {.registers = {{across(run), down(run)}}, .lanes = {{down(2, run), across(8, run), lower}}}};
}

/// FMA multiplies numbers of the sum's type, so narrower ones are widened for it.
TW_INLINE constexpr int multiplied_bytes(Instruction instruction, int element_bytes) {
    return instruction == Instruction::fma ? greater(element_bytes, 4) : element_bytes;
}

/// For any instruction but wgmma. Only MFMA comes in two sizes, and for f64 not even that.
TW_INLINE constexpr Atom atom_of(Instruction instruction, int element_bytes, int lanes, int mfma_size) {
    const int run = vector_bytes / multiplied_bytes(instruction, element_bytes);
    switch (instruction) {
    case Instruction::mma_sync:
        return mma_sync_atom(element_bytes);
    case Instruction::mfma_half_k:
    case Instruction::mfma:
    case Instruction::mfma_double_k:
        return element_bytes == 8 ? mfma_atom(instruction, run, 16, 1)
                                  : mfma_atom(instruction, run, mfma_size);
    case Instruction::mfma_scaled:
        return scaled_mfma_atom(8, 8, mfma_size);
    case Instruction::wmma_repeated:
        return repeated_wmma_atom();
    case Instruction::wmma:
        return wmma_atom(run);
    case Instruction::dot2_dpp8:
        return dpp8_atom(run);
    case Instruction::dot2:
    case Instruction::dot4:
        // A lane holds a row of its own for each of its elements, so longer runs would not fit in registers.
        return dot_atom(instruction, run / 2, lanes);
    default:
        return fma_atom(run, lanes);
    }
}

/// The 32-bit words of an operand that one MFMA takes from a lane, or 0 for another instruction.
TW_INLINE constexpr int mfma_operand_words(Instruction instruction) {
    switch (instruction) {
    case Instruction::mfma_half_k:
        return 1;
    case Instruction::mfma:
        return 2;
    case Instruction::mfma_double_k:
        return 4;
    default:
        return 0;
    }
}

/// MFMA has no u8, and dot4 no mixed pair.
TW_INLINE constexpr bool takes_u8_as_i8(Instruction instruction, bool types_are_equal) {
    return mfma_operand_words(instruction) > 0 || (instruction == Instruction::dot4 && !types_are_equal);
}

/// The instruction to try when this one is not wanted or cannot be compiled. Every target that has the one
/// has the other, and the last is FMA.
TW_INLINE constexpr Instruction next_best(Instruction instruction) {
    switch (instruction) {
    case Instruction::wgmma:
        return Instruction::mma_sync;
    case Instruction::dot2_dpp8:
        return Instruction::dot2;
    case Instruction::fma:
        return Instruction::none;
    default:
        return Instruction::fma;
    }
}

} // namespace tilework::kernel
