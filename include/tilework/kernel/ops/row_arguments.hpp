// What the host must know of the kernels for softmax and the norms.
#pragma once

#include "tilework/kernel/tile/view.hpp"

namespace tilework::kernel {

enum class RowFunction : u8 { softmax, layer_norm, rms_norm };

/// Besides the last.
inline constexpr int most_row_axes = 5;

struct RowShape {
    RowFunction function;
    /// The threads that share a row: a power of two.
    int team;
    /// The elements that each keeps in registers. With 0, each pass over a row reads it again.
    int held;
    /// The neighbours that one access moves. Unless it is 1, rows are contiguous and made of whole runs.
    int run;
    bool has_residual;
    /// The most that count the rows. With 1, finding a row takes no division.
    int axes = most_row_axes;

    /// A team that may be several warps is a whole block.
    [[nodiscard]] TW_INLINE constexpr int threads() const { return team > 32 ? team : 128; }
    /// Two sets of a number for each warp, which reductions use in turn.
    [[nodiscard]] TW_INLINE constexpr int shared_bytes() const { return 2 * threads() / 32 * 8; }
};

/// A tensor as rows. Null data stands for one that the call lacks.
struct RowView {
    void* data;
    /// The fastest axis comes first.
    i64 strides[most_row_axes];
    i64 column_stride;
};

struct NormaliseArguments {
    RowView x;
    RowView residual;
    RowView sum;
    RowView y;
    RowView weight;
    RowView bias;
    const f32* scale_tensor;
    f64 scale;
    f64 eps;
    /// The fastest axis comes first, and `axes` of them count.
    i64 extents[most_row_axes];
    int axes;
    int columns;
    i64 rows;
};

} // namespace tilework::kernel
