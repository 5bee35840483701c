// What the host and the fragment mainloop must agree on: its shape, its shared memory and its arguments.
#pragma once

#include "tilework/kernel/tile/atom.hpp"

namespace tilework::kernel {

/// A block's tile, which a grid of warps shares. All extents are powers of two.
struct FragmentShape {
    Instruction instruction;
    /// Of the numbers that the instruction multiplies.
    int element_bytes;
    int lanes;
    int rows;
    int columns;
    /// Of a block of K.
    int depth;
    Coordinate warps;
    int stages;
    /// Of an element in a stage. An operand that is narrower there is widened as its fragments are read.
    int a_bits = 8 * element_bytes;
    int b_bits = 8 * element_bytes;

    [[nodiscard]] TW_INLINE constexpr int warp_count() const { return warps.row * warps.column; }
    [[nodiscard]] TW_INLINE constexpr int threads() const { return warp_count() * lanes; }
    [[nodiscard]] TW_INLINE constexpr Coordinate warp_tile() const {
        return {rows / warps.row, columns / warps.column};
    }
    [[nodiscard]] TW_INLINE constexpr int stage_bytes() const {
        return (rows * a_bits + columns * b_bits) * depth / 8;
    }

    /// FMA takes its operands widened and with K down the stage, and only registers can arrange that.
    [[nodiscard]] TW_INLINE constexpr bool copies_asynchronously(const Target& target) const {
        return target.has_async_copy() && instruction != Instruction::fma;
    }

    /// Whether operands are transformed once, on their way through registers into the stage.
    [[nodiscard]] TW_INLINE constexpr bool transforms_on_landing(const Target& target) const {
        return !copies_asynchronously(target) && lesser(a_bits, b_bits) == 8 * element_bytes;
    }

    /// In a gated product each warp's columns are first some of B's first half, and then their partners in
    /// the second, which starts at `half`. Columns with no bit in common can be mapped apart and added.
    [[nodiscard]] TW_INLINE constexpr int gated_column(int column, int half) const {
        const int width = warp_tile().column / 2;
        return column / (2 * width) * width + column % width + column / width % 2 * half;
    }

    /// A warp needs several atoms each way, to keep independent products in flight.
    [[nodiscard]] TW_INLINE constexpr Atom atom() const {
        const int size = lesser(warp_tile().row, warp_tile().column) >= 64 ? 32 : 16;
        if (instruction == Instruction::mfma_scaled) {
            // AMD's sources disagree on the order of K when both operands have 4 bits, so A is widened then.
            return scaled_mfma_atom(b_bits == 4 ? 8 : a_bits, b_bits, size);
        }
        return atom_of(instruction, element_bytes, lanes, size);
    }

    /// Of one warp.
    [[nodiscard]] TW_INLINE constexpr Coordinate atoms() const {
        return {warp_tile().row / atom().rows(), warp_tile().column / atom().columns()};
    }

    [[nodiscard]] TW_INLINE constexpr Layout accumulator_layout() const {
        return {.registers = atom()
                                 .c.registers.then(across(atoms().column, atom().columns()))
                                 .then(down(atoms().row, atom().rows())),
                .lanes = atom().c.lanes,
                .warps = {{across(warps.column, warp_tile().column), down(warps.row, warp_tile().row)}}};
    }
};

/// Copies through registers have one block in flight. Asynchronous ones have up to three, as memory allows.
TW_INLINE constexpr int stages_for(const Target& target, const FragmentShape& shape) {
    constexpr int left_for_the_epilogue = 32 * kibibyte;
    const int room = (target.shared_memory_bytes - left_for_the_epilogue) / shape.stage_bytes();
    return shape.copies_asynchronously(target) ? greater(lesser(room, 4), 2) : 2;
}

/// A shape that suits the instruction on any target that has it: 128×128 if `large`, or else 64×64.
TW_INLINE constexpr FragmentShape fragment_shape(const Target& target, Instruction instruction,
                                                 int element_bytes, bool large) {
    const int lanes = target.family.wave_size;
    const int side = large ? 128 : 64;
    const int bytes = multiplied_bytes(instruction, element_bytes);
    FragmentShape shape{instruction, bytes, lanes, side, side, 0, {2, 2}, 2};
    // A 64×64 share takes 128 registers of a 32-lane warp, which leaves room only for mma.sync's operands.
    if (large && lanes == 32 && (instruction != Instruction::mma_sync || bytes == 8)) {
        shape.warps.row = 4;
    } else if (!large && instruction == Instruction::fma) {
        // Its atom is 32 columns wide, and a gated product needs two side by side.
        shape.warps = {128 / lanes, 1};
    }
    // Rows of f64 must span the banks for mma.sync's lanes to read them without conflicts.
    const int least_depth_bytes = instruction == Instruction::mma_sync && bytes == 8 ? 128 : 64;
    shape.depth = greater(least_depth_bytes / bytes, 2 * shape.atom().depth());
    shape.stages = stages_for(target, shape);
    return shape;
}

/// What the two views are made from.
template <class A, class B>
struct FragmentOperands {
    A a;
    B b;
    Scales scales = {};
    /// Of a pairing that raises to a power.
    double exponent = 0;
};

/// Each view has the operand's contiguous axis along its rows, which start and end on multiples of 16 bytes.
/// If K is that axis, it may end in zeros.
using FragmentArguments = FragmentOperands<MatrixView, MatrixView>;

} // namespace tilework::kernel
