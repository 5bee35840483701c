// The top-k sink: it keeps each row's least keys over a run of tiles.
#pragma once

#include "tilework/kernel/metric/lists.hpp"
#include "tilework/kernel/schedule/work.hpp"
#include "tilework/kernel/tile/copy.hpp"

namespace tilework::kernel {

/// Each row has a heap, and a bound that a key must be under to enter it. Most pieces have no such key, and
/// cost one comparison for each element. The others go through shared memory, so that a lane can take a row.
///
/// A run is the tiles with one first row and one layer, in the order of their columns. Every warp must get
/// a tile of each run, and leaves a list for each of its rows.
template <class Real, NearestShape shape>
class Nearest {
public:
    using Arguments = NearestArguments;
    static constexpr int shared_bytes = shape.shared_bytes(sizeof(Real));

    TW_DEVICE Nearest(const Arguments& arguments, SharedAddress shared)
        : arguments_(arguments), shared_(shared) {}

    /// `origin` is that of the warp's first piece.
    TW_DEVICE void begin(Coordinate origin, const Work& work) {
        const int list =
            work.layer * shape.sharers + thread_index() / wave_size / shape.group_warps % shape.sharers;
        if (origin.row == first_row_ && list == list_) {
            return;
        }
        end();
        first_row_ = origin.row;
        list_ = list;
        const Shortlists& earlier = arguments_.shortlists;
        for_each_own_row([&](int local, int row) {
            // Only what beats the last of the earlier parts' keys can matter.
            const Entry vacant =
                earlier.continue_earlier
                    ? Entry::of(static_cast<Real>(shortlist_of(earlier, row).get(earlier.count - 1).key()),
                                Entry::all_ones)
                    : Entry::none();
            TW_NO_UNROLL
            for (int slot = 0; slot < earlier.count; ++slot) {
                heap(local, row).set(slot, vacant);
            }
            store_shared(bound_of(local), vacant.key());
        });
        synchronize_warp();
    }

    template <Layout layout>
    TW_DEVICE void tile(const Tile<Real, layout>& keys, Coordinate origin, const Work& /*work*/) const {
        static_assert(layout.shape() == shape.piece, "give the shape the epilogue's pieces");
        constexpr Digits lines = layout.registers.along(Axis::row);
        constexpr auto line_of = places_along<layout.registers, Axis::row>();
        constexpr auto column_of = places_along<layout.registers, Axis::column>();
        Real by_line[lines.size()][layout.registers.size() / lines.size()];
        TW_UNROLL
        for (int i = 0; i < keys.size; ++i) {
            by_line[line_of.values[i]][column_of.values[i]] = keys.values[i];
        }
        const int offset = origin.row - first_row_;
        const int first_local = offset / shape.period * shape.band + offset % shape.band;
        bool found = false;
        TW_UNROLL
        for (int i = 0; i < lines.size(); ++i) {
            const int row = keys.coordinate(0).row + lines.at(i).row;
            found |= may_enter(least_of(by_line[i]), load_shared<Real>(bound_of(first_local + row))) &
                     (origin.row + row < arguments_.rows);
        }
        if (any_lane(found)) {
            // The bounds have been read, and so has the last piece.
            synchronize_warp();
            store(Scratch{shared_}, keys);
            synchronize_warp();
            if (const int lane = lane_index();
                lane < shape.piece.row && origin.row + lane < arguments_.rows) {
                admit(lane, first_local + lane, origin + Coordinate{lane, 0});
            }
            synchronize_warp();
        }
    }

    TW_DEVICE void end() const {
        synchronize_warp();
        if (shape.capacity > 0 && list_ >= 0) {
            for_each_own_row([&](int local, int row) {
                TW_NO_UNROLL
                for (int slot = 0; slot < arguments_.shortlists.count; ++slot) {
                    list(row).set(slot, heap(local, row).get(slot));
                }
            });
        }
    }

private:
    using Entry = Neighbour<Real>;
    using Scratch = SharedTile<Real, shape.piece.column>;
    static constexpr int heaps_offset = shape.scratch_bytes(sizeof(Real));
    static constexpr int slot_pitch = shape.rows * sizeof(Entry);
    static_assert(shape.piece.row <= wave_size, "a piece needs a lane for each row");

    /// A bound of NaN admits everything. A key that equals it comes later, so it loses.
    static TW_DEVICE bool may_enter(Real key, Real bound) { return !(key >= bound); }

    [[nodiscard]] TW_DEVICE SharedAddress bound_of(int local) const {
        return shared_ + heaps_offset + shape.capacity * slot_pitch + local * sizeof(Real);
    }

    [[nodiscard]] TW_DEVICE GlobalList<Entry> list(int row) const {
        return {static_cast<Entry*>(arguments_.lists) +
                (static_cast<i64>(row) * arguments_.lists_per_row + list_) * arguments_.shortlists.count};
    }

    [[nodiscard]] TW_DEVICE auto heap([[maybe_unused]] int local, [[maybe_unused]] int row) const {
        if constexpr (shape.capacity > 0) {
            return SharedList<Entry, slot_pitch>{shared_ + heaps_offset +
                                                 local * static_cast<u32>(sizeof(Entry))};
        } else {
            return list(row);
        }
    }

    template <class Body>
    TW_DEVICE void for_each_own_row(Body body) const {
        TW_NO_UNROLL
        for (int local = lane_index(); local < shape.rows; local += wave_size) {
            const int row = first_row_ + local / shape.band * shape.period + local % shape.band;
            if (row < arguments_.rows) {
                body(local, row);
            } else {
                store_shared(bound_of(local), Real{0});
            }
        }
    }

    /// Offers a row of the scratch to its heap. `start` is where it lies among all keys.
    TW_DEVICE void admit(int in_piece, int local, Coordinate start) const {
        constexpr int width = lesser(shape.piece.column, 32);
        constexpr int run = vector_bytes / sizeof(Real);
        const Scratch scratch{shared_};
        const auto own = heap(local, start.row);
        Entry root = own.get(0);
        TW_NO_UNROLL
        for (int first = 0; first < shape.piece.column; first += width) {
            const Real bound = root.key();
            u32 entrants = 0;
            TW_UNROLL
            for (int i = 0; i < width; i += run) {
                const auto some = load_shared<Vector<Real, run>>(scratch.at({in_piece, first + i}));
                TW_UNROLL
                for (int j = 0; j < run; ++j) {
                    entrants |= may_enter(some.values[j], bound) ? 1U << (i + j) : 0;
                }
            }
            for (; entrants != 0; entrants &= entrants - 1) {
                const int within = first + isa::lowest_bit(entrants);
                const int column = start.column + within;
                const Entry entry = Entry::of(load_shared<Real>(scratch.at({in_piece, within})), column);
                if (entry < root && column < arguments_.columns &&
                    keeps(arguments_.filter, {start.row, column})) {
                    root = replace_root(own, arguments_.shortlists.count, entry);
                }
            }
        }
        store_shared(bound_of(local), root.key());
    }

    const Arguments& arguments_;
    SharedAddress shared_;
    int first_row_ = 0;
    int list_ = -1;
};

} // namespace tilework::kernel
