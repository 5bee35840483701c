// The arguments of the attention kernels.
#pragma once

#include "tilework/kernel/attention/band.hpp"
#include "tilework/kernel/attention/shape.hpp"
#include "tilework/kernel/schedule/divisor.hpp"

namespace tilework::kernel {

/// A tensor by batch, head, position and column. Null data stands for one that the call lacks.
struct HeadView {
    void* data;
    i64 batch_stride;
    i64 head_stride;
    i64 position_stride;
    i64 column_stride;

    template <class T>
    [[nodiscard]] TW_INLINE T* row(int batch, int head, int position) const {
        return static_cast<T*>(data) +
               (batch * batch_stride + head * head_stride + position * position_stride);
    }
};

/// The queries' sequences, or the keys'.
struct Sequences {
    /// The running sum of their lengths, from 0 on; or null if all are `positions` long.
    const i32* bounds;
    i64 stride;
    /// Of one item of the batch.
    int positions;
    /// They follow one another in a batch of one.
    bool packed;
};

/// Where the streams are pages, each of which is an item of their batch.
struct PageTable {
    const i32* data;
    i64 sequence_stride;
    i64 page_stride;
    Divisor page_size;
    int pages;
};

/// The work of a launch. Its index counts parts first, then slots, heads, splits and sequences.
struct AttentionOrder {
    Sequences rows;
    Sequences columns;
    int sequences;
    Band band;
    /// For tiles of one sequence, or of all if the rows are packed.
    Divisor slots;
    Divisor heads;
    /// Of the stream, each with sums of its own.
    Divisor splits;
    /// The query heads for each key head.
    Divisor group;
    /// The heads whose rows alternate in a tile and so share its stream: 1, or the group.
    Divisor sharers;
    /// A slot holds a tile from each end of the sequence. Under a causal mask all pairs take equally long.
    bool paired;
    int count;
};

/// With several splits, the forward pass's sums are f32, a log-sum is its peak and its total, and both have
/// the heads of each split one after another.
struct AttentionArguments {
    AttentionOrder order;
    HeadView residents[2];
    HeadView streams[2];
    HeadView sums[2];
    /// Its positions are the rows, whether those are queries or keys.
    HeadView mask;
    HeadView log_sums;
    /// For the gradients.
    HeadView output;
    HeadView log_sum_gradients;
    HeadView statistics;
    PageTable page_table;
    int head_sizes[2];
    f32 scale;
};

/// Its axes are column, position, head, batch and origin. The last moves by a position too, and is where a
/// box's positions count from: TMA clips only at a tensor's edges, and so what lies before it is outside.
struct HeadMap {
    TensorMap map;
    /// 0 along an axis that is broadcast, or else all ones.
    int head_mask;
    int batch_mask;
};

struct AttentionMaps {
    HeadMap residents[2];
    HeadMap streams[2];
    HeadMap statistics;
};

/// The columns that one thread merges.
inline constexpr int merged_run = 4;

struct MergeArguments {
    /// As the forward pass leaves them, with rows of whole runs.
    HeadView sums;
    HeadView partial_log_sums;
    HeadView output;
    HeadView log_sums;
    Divisor runs;
    Divisor positions;
    Divisor heads;
    int count;
    int splits;
    int head_size;
};

} // namespace tilework::kernel
