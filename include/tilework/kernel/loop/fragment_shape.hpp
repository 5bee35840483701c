// What the host and the fragment mainloop must agree on: its shape, its shared memory and its arguments.
#pragma once

#include "tilework/kernel/tile/atom.hpp"

namespace tilework::kernel {

/// A block's tile, which a grid of warps shares. All extents are powers of two.
struct FragmentShape {
    Instruction instruction;
    int element_bytes;
    int lanes;
    int rows;
    int columns;
    /// Of a block of K.
    int depth;
    Coordinate warps;
    int stages;

    [[nodiscard]] TW_INLINE constexpr int warp_count() const { return warps.row * warps.column; }
    [[nodiscard]] TW_INLINE constexpr int threads() const { return warp_count() * lanes; }
    [[nodiscard]] TW_INLINE constexpr Coordinate warp_tile() const {
        return {rows / warps.row, columns / warps.column};
    }
    [[nodiscard]] TW_INLINE constexpr int stage_bytes() const {
        return (rows + columns) * depth * element_bytes;
    }

    /// A warp needs several atoms each way, to keep independent products in flight.
    [[nodiscard]] TW_INLINE constexpr Atom atom() const {
        return atom_of(instruction, element_bytes, lanes,
                       lesser(warp_tile().row, warp_tile().column) >= 64 ? 32 : 16);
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

/// A shape that suits the instruction on any target that has it: 128×128 if `large`, or else 64×64.
TW_INLINE constexpr FragmentShape fragment_shape(const Target& target, Instruction instruction,
                                                 int element_bytes, bool large) {
    constexpr int least_depth_bytes = 64;
    const int lanes = target.family.wave_size;
    const int side = large ? 128 : 64;
    // A 64×64 share takes 128 registers of a 32-lane warp, which leaves room only for mma.sync's operands.
    const bool halves_shares = large && lanes == 32 && instruction != Instruction::mma_sync;
    FragmentShape shape{instruction,
                        element_bytes,
                        lanes,
                        side,
                        side,
                        0,
                        {halves_shares ? 4 : 2, 2},
                        target.has_async_copy() ? 4 : 2};
    shape.depth = greater(least_depth_bytes / element_bytes, 2 * shape.atom().depth());
    // Without a matrix instruction, so deep a block of a large tile would unroll to thousands of products.
    if (large && instruction == Instruction::fma) {
        shape.depth = least_depth_bytes / sizeof(float);
    }
    return shape;
}

/// Each view has the operand's contiguous axis along its rows, which start and end on multiples of 16 bytes.
/// If K is that axis, it may end in zeros.
struct FragmentArguments {
    MatrixView a;
    MatrixView b;
    Scales scales = {};
};

} // namespace tilework::kernel
