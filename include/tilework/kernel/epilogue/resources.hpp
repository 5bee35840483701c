// What the host and an epilogue must agree on: its pieces, its shared memory and its arguments.
#pragma once

#include "tilework/kernel/isa/tensor_map.hpp"
#include "tilework/kernel/tile/view.hpp"

namespace tilework::kernel {

template <class T, int count>
struct Array {
    T values[greater(count, 1)];
};

/// The axes of the output along which an operand varies.
struct Varies {
    bool by_row;
    bool by_column;
};

/// A warp finishes its share of a wgmma accumulator in pieces of 16 rows.
inline constexpr int piece_rows = 16;

/// Each warp's buffers on the way out: two of the widest pieces, one to fill while the other drains.
inline constexpr int store_buffer_bytes = 2 * piece_rows * swizzle_bytes;

/// The output's matrix as well as its map, for the pieces that TMA cannot clip.
struct MappedView {
    TensorMap map;
    MatrixView view;
};

/// How far ahead of its use a staged operand is fetched.
inline constexpr int usual_staged_columns = 128;

/// Of one warp. A column needs no more than a row, since no piece is higher than it is wide.
TW_INLINE constexpr int staged_operand_bytes(Varies varies, int element_bytes, int columns) {
    return (varies.by_row && varies.by_column ? piece_rows : 1) * columns * element_bytes;
}

} // namespace tilework::kernel
