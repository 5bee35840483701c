// Atoms whose accumulator can be the next product's operand as it lies in registers.
//
// mma.sync's can. AMD's instructions give a lane part of one column, so there the operands change places:
// that transposes the accumulator, and a lane gets part of one row, which is how it holds an operand. The
// columns of that part are in an order of their own, and the other operand is read in the same order.
#pragma once

#include "tilework/kernel/tile/atom.hpp"

namespace tilework::kernel {

struct RowAtom {
    /// Of the instruction, with the operands in its own order.
    Atom atom;
    /// The rows' operand and the columns', for a product of two tiles in shared memory.
    Layout of_rows;
    Layout of_columns;
    Layout sums;
    /// The columns' operand, when that of the rows is a run of `sums`.
    Layout after_sums;

    [[nodiscard]] TW_INLINE constexpr int rows() const { return sums.shape().row; }
    [[nodiscard]] TW_INLINE constexpr int columns() const { return sums.shape().column; }
    [[nodiscard]] TW_INLINE constexpr int depth() const { return of_rows.shape().column; }
};

TW_INLINE constexpr Digits transposed(Digits digits) {
    for (Digit& digit : digits.digits) {
        if (digit.extent > 1) {
            digit.axis = digit.axis == Axis::row ? Axis::column : Axis::row;
        }
    }
    return digits;
}

/// For 16-bit operands. A warp's share of wgmma lies as that of mma.sync does.
TW_INLINE constexpr RowAtom row_atom(Instruction instruction, int lanes) {
    constexpr int run = vector_bytes / 2;
    if (instruction == Instruction::mma_sync || instruction == Instruction::wgmma) {
        const Atom atom = mma_sync_atom(2);
        return {atom, atom.a, atom.b, atom.c, atom.b};
    }
    const Atom atom = instruction == Instruction::fma ? dpp8_atom(run) : atom_of(instruction, 2, lanes, 16);
    RowAtom rows{atom, atom.b, atom.a, {transposed(atom.c.registers), transposed(atom.c.lanes)}, atom.a};
    if (instruction == Instruction::fma) {
        // With no instruction to read its neighbours' registers, each lane loads all eight columns.
        rows.atom.instruction = instruction;
        rows.of_columns = {.registers = {{across(run), down(8)}}, .lanes = {{down(lanes, 0)}}};
        rows.after_sums = {.registers = {{down(8), across(run)}}, .lanes = {{down(lanes, 0)}}};
    } else if (instruction == Instruction::wmma_repeated) {
        // Half of the wave has the even columns and half the odd ones.
        rows.after_sums.registers = {{across(8, 2), across(2)}};
    } else if (mfma_operand_words(instruction) > 0) {
        // An operand is two accumulators side by side.
        rows.after_sums = {rows.sums.registers.then(across(2, 16)), rows.sums.lanes};
    }
    return rows;
}

} // namespace tilework::kernel
