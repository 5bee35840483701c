// What the host must know of the sinks and passes that make distances and neighbours of a product.
#pragma once

#include "tilework/kernel/isa/numbers.hpp"
#include "tilework/kernel/ops/pass_arguments.hpp"

namespace tilework::kernel {

/// The lanes that share a row where distances are computed directly. They read one cache line at a time.
inline constexpr int row_lanes = 8;

/// The rows of one operand, and what a pass makes of them.
struct RowJob {
    MatrixView rows;
    /// Null, or contiguous rows whose further columns become zeros.
    MatrixView copy;
    /// Null, or a number for each row: its squared norm, or for an angular metric its scale.
    void* measures;
};

/// A byte for each cell of the output: not 0 if an entry there may have cancelled. A cell is `cell_rows` high
/// and a warp wide.
struct Marks {
    u8* data;
    int down;
    int across;

    [[nodiscard]] TW_INLINE i64 size() const { return static_cast<i64>(down) * across; }
};

inline constexpr int cell_rows = 8;

struct RowArguments {
    RowJob x;
    RowJob y;
    /// Multiplies the measures.
    f64 factor;
    /// These are cleared.
    Marks marks;
};

/// An entry is in doubt unless its value exceeds `floor`.
struct DoubtArguments {
    Marks marks;
    f64 floor;
};

/// The two matrices whose rows are compared.
struct RowPair {
    MatrixView x;
    MatrixView y;
    f64 p;
};

/// An entry is trusted if its total exceeds `floor`, plus `share` of its rows' squared norms if there are
/// any.
struct RepairArguments {
    RowPair rows;
    MatrixView distances;
    const void* x_norms;
    const void* y_norms;
    Marks marks;
    f64 share;
    f64 floor;
};

/// Of a warp: the place in its cell of each doubtful entry.
TW_INLINE constexpr int repair_shared_bytes(int lanes) {
    return cell_rows * lanes * static_cast<int>(sizeof(u16));
}

/// Positions count bits or bytes from `data`, which is null if every row is kept.
struct FilterView {
    const u8* data;
    i64 first;
    i64 row_stride;
    i64 column_stride;
    bool in_bits;
};

/// For each query, the `count` least keys so far, in order, as Neighbour<f64>.
struct Shortlists {
    void* data;
    int count;
    /// They hold the result of earlier parts of the data.
    bool continue_earlier;
};

/// The keys of `rows` queries against a part of the data with `columns` rows.
struct NearestArguments {
    /// For each query, `lists_per_row` sorted lists as long as its shortlist: the first entry of each, then
    /// the second, and so on.
    void* lists;
    int lists_per_row;
    int rows;
    int columns;
    Shortlists shortlists;
    FilterView filter;
};

/// How one warp of a Nearest sink finds its rows and its list.
struct NearestShape {
    /// It has this many rows, in bands of `band` that start `period` apart.
    int rows;
    int band;
    int period;
    /// Groups of `group_warps` warps take turns to share the same rows, each with a list of its own.
    int sharers;
    int group_warps;
    /// The longest list that shared memory has room for. With 0, the lists are kept in global memory.
    int capacity;

    /// In entries. The gap moves each row's list to other banks.
    [[nodiscard]] TW_INLINE constexpr int pitch() const { return capacity == 0 ? 0 : capacity + 4; }
    [[nodiscard]] TW_INLINE constexpr int shared_bytes(int key_bytes) const {
        return round_up(rows * (2 * pitch() + 1) * key_bytes, vector_bytes);
    }
};

/// Each group of `row_lanes` lanes makes this many columns of a directly computed tile of 1 or 8 rows.
TW_INLINE constexpr int direct_columns(int rows) {
    return rows == 1 ? row_lanes : 4;
}

TW_INLINE constexpr Layout direct_layout(int rows, int lanes) {
    if (rows == 1) {
        return {.lanes = {{across(lanes)}}};
    }
    const int columns = direct_columns(rows);
    return {.registers = {{across(columns)}}, .lanes = {{down(rows), across(lanes / row_lanes, columns)}}};
}

/// A warp takes a few queries against one of `segments` runs of `segment_columns` rows of the data.
struct ScanArguments {
    RowPair rows;
    int segments;
    int segment_columns;
    /// Null, or a byte for each query: 0 to leave it out.
    const u8* wanted;
};

/// Of the blocks that sort, each for one query at a time.
inline constexpr int sorting_threads = 256;
/// Their shared memory starts with a counter for each warp.
inline constexpr int sorting_counter_bytes = 128;
inline constexpr int sorted_entry_bytes = 16;

/// Room for each block to sort `capacity` neighbours, a power of two. It is in shared memory if `data` is
/// null.
struct SortingRoom {
    void* data;
    int capacity;
};

/// Merges each row of `candidates`, which holds either keys or a sink's lists, into its query's shortlist.
struct SelectArguments {
    MatrixView candidates;
    int lists_per_row;
    /// The index of the first row of this part of the data.
    i64 first_index;
    Shortlists shortlists;
    /// Only for keys.
    FilterView filter;
    SortingRoom room;
    const u8* wanted;
};

/// The rows of `rows.y` are not limited to its view's count.
struct RankArguments {
    RowPair rows;
    Shortlists shortlists;
    MatrixView distances;
    bool distances_are_f64;
    MatrixView indices;
    SortingRoom room;
    const u8* wanted;
    /// Null, or a byte for each query, which is set to whether a row that its shortlist dropped might be
    /// among its nearest. It may be `wanted`.
    u8* unproven;
    /// With the queries' measures, the keys give lower bounds, once lowered by `slack`. Without, they are
    /// distances, which can be told apart from `slack` up.
    const void* measures = nullptr;
    f64 slack = 0;
};

} // namespace tilework::kernel
