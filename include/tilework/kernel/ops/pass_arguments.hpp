// What the host must know of the passes before and after a GEMM.
#pragma once

#include "tilework/kernel/tile/view.hpp"

namespace tilework::kernel {

inline constexpr int pass_threads = 128;

/// The neighbouring sums that one thread adds up.
inline constexpr int partial_sum_run = 4;

/// What a warp adds up at a time. Stream-K's pieces are 16 wide, since every tile's width is a multiple of
/// that.
TW_INLINE constexpr Layout sum_layout(int lanes, bool streams) {
    const int side_by_side = streams ? 16 / partial_sum_run : lanes;
    return {.registers = {{across(partial_sum_run)}},
            .lanes = {{across(side_by_side, partial_sum_run), down(lanes / side_by_side)}}};
}

/// `count` batches of sums, one after another. Their rows are contiguous, and a multiple of `partial_sum_run`
/// apart.
struct SplitSums {
    MatrixView first;
    int batches;
    int count;
};

/// The matrices of a batch from `from` to `to`, whose rows are contiguous and aligned, with room to end on a
/// whole vector. `to` may have more columns, which are then zeros.
struct RepackArguments {
    MatrixView from;
    MatrixView to;
    int batches;
    /// 2 to this power of neighbouring threads take neighbouring rows, so that they read neighbours in a
    /// `from` whose columns are contiguous.
    int row_shift;
    ScaleView scales;
};

/// The columns that a warp takes of partial sums. Of partial maxima there is only one.
inline constexpr int reduced_sum_width = 4;

/// Element (0, j) of each layer of `to` combines column j of that layer of `from`.
struct ReduceArguments {
    MatrixView from;
    MatrixView to;
    int layers;
    /// How many of `from`'s layers, which then follow one another without a gap, make the one of `to`.
    int merged_layers;
    /// What `to` holds takes part too.
    bool continues;
};

} // namespace tilework::kernel
