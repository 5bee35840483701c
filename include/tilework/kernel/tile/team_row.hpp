// A row that a team of threads shares, in their registers or read again for each pass.
#pragma once

#include "tilework/kernel/tile/tile.hpp"
#include "tilework/kernel/tile/view.hpp"

namespace tilework::kernel {

/// Neighbours in a row, as a thread computes with them.
template <class Real, int count>
struct Run {
    Real values[count];

    /// Unless the count is 1, they are contiguous and aligned.
    template <class T>
    static TW_DEVICE Run load(const T* from) {
        constexpr int each = lesser<int>(count, vector_bytes / sizeof(T));
        Run run;
        TW_UNROLL
        for (int first = 0; first < count; first += each) {
            const auto loaded = load_global(reinterpret_cast<const Vector<T, each>*>(from + first));
            TW_UNROLL
            for (int i = 0; i < each; ++i) {
                run.values[first + i] = cast<Real>(loaded.values[i]);
            }
        }
        return run;
    }

    template <class T>
    TW_DEVICE void store(T* to) const {
        constexpr int each = lesser<int>(count, vector_bytes / sizeof(T));
        TW_UNROLL
        for (int first = 0; first < count; first += each) {
            Vector<T, each> rounded;
            TW_UNROLL
            for (int i = 0; i < each; ++i) {
                rounded.values[i] = cast<T>(values[first + i]);
            }
            store_global(reinterpret_cast<Vector<T, each>*>(to + first), rounded);
        }
    }

    /// `function` takes an element of this run, and one of each of the others.
    template <class Function, class... Others>
    [[nodiscard]] TW_DEVICE Run mapped(Function function, const Others&... others) const {
        Run run;
        TW_UNROLL
        for (int i = 0; i < count; ++i) {
            run.values[i] = function(values[i], others.values[i]...);
        }
        return run;
    }
};

/// `size` neighbouring threads. One of several warps is a whole block, and has its shared memory.
template <int size>
class Team {
public:
    static TW_DEVICE int member() { return thread_index() % size; }

    /// Every thread of the block must make the call. Each member gets the same bits.
    template <class Real, class Combine>
    TW_DEVICE Real combined(Real own, Combine combine) {
        constexpr int warps = size / wave_size;
        own = across_lanes<lesser(size, wave_size) - 1>(own, combine);
        if constexpr (warps > 1) {
            // A warp may write the next set while another still reads this one.
            turn_ = warps - turn_;
            const auto place = [&](int warp) {
                return shared_memory() + (turn_ + warp) * static_cast<u32>(sizeof(Real));
            };
            if (lane_index() == 0) {
                store_shared(place(thread_index() / wave_size), own);
            }
            synchronize_block();
            own = across_lanes<warps - 1>(load_shared<Real>(place(lane_index() % warps)), combine);
        }
        return own;
    }

private:
    int turn_ = 0;
};

/// A member's share of a row, which `read(column)` gives a run at a time.
template <int team, int run, class Read>
struct StreamedRow {
    Read read;
    int columns;

    /// Calls `visit(run, column)`.
    template <class Visit>
    TW_DEVICE void for_each(Visit visit) const {
        for (int column = Team<team>::member() * run; column < columns; column += team * run) {
            visit(read(column), column);
        }
    }

    template <class Function>
    [[nodiscard]] TW_DEVICE auto mapped(Function function) const {
        const auto composed = [own = read, function](int column) { return own(column).mapped(function); };
        return StreamedRow<team, run, decltype(composed)>{composed, columns};
    }
};

/// The same, read once.
template <int team, int run, int count, class Real>
class HeldRow {
public:
    /// Runs past the end repeat the last, so that no branch stands between the loads.
    template <class Read>
    TW_DEVICE HeldRow(const Read& read, int columns) : columns_(columns) {
        TW_UNROLL
        for (int i = 0; i < count; ++i) {
            runs_[i] = read(lesser(column_of(i), columns - run));
        }
    }

    template <class Visit>
    TW_DEVICE void for_each(Visit visit) const {
        TW_UNROLL
        for (int i = 0; i < count; ++i) {
            if (column_of(i) < columns_) {
                visit(runs_[i], column_of(i));
            }
        }
    }

    template <class Function>
    [[nodiscard]] TW_DEVICE HeldRow mapped(Function function) const {
        HeldRow row = *this;
        TW_UNROLL
        for (Run<Real, run>& each : row.runs_) {
            each = each.mapped(function);
        }
        return row;
    }

private:
    static TW_DEVICE int column_of(int index) { return (index * team + Team<team>::member()) * run; }

    Run<Real, run> runs_[count];
    int columns_;
};

/// Combines all elements of a row. `start` must be neutral.
template <int size, class Row, class Real, class Combine>
TW_DEVICE Real reduced(Team<size>& team, const Row& row, Real start, Combine combine) {
    row.for_each([&](const auto& run, int /*column*/) {
        TW_UNROLL
        for (const Real value : run.values) {
            start = combine(start, value);
        }
    });
    return team.combined(start, combine);
}

} // namespace tilework::kernel
