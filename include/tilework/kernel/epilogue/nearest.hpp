// The top-k sink: it keeps each row's least keys over a run of tiles.
#pragma once

#include "tilework/kernel/metric/lists.hpp"
#include "tilework/kernel/schedule/work.hpp"
#include "tilework/kernel/tile/tile.hpp"

namespace tilework::kernel {

/// Each row has a sorted list, whose last key bounds what can enter. Most pieces have nothing under their
/// bounds, and cost one comparison for each element. Otherwise the lanes that share a row insert one key at a
/// time together, while other groups of lanes do the same for theirs.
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
        const int sharer = thread_index() / wave_size / shape.group_warps % shape.sharers;
        if (origin.row == first_row_ && work.layer * shape.sharers + sharer == list_) {
            return;
        }
        end();
        first_row_ = origin.row;
        list_ = work.layer * shape.sharers + sharer;
        const Shortlists& earlier = arguments_.shortlists;
        for_each_slot([&](int local, int row, int slot) {
            // Only what beats the last of the earlier parts' keys can matter.
            const Entry vacant =
                earlier.continue_earlier && row < arguments_.rows
                    ? Entry::of(static_cast<Real>(shortlist_of(earlier, row).get(earlier.count - 1).key()),
                                Entry::all_ones)
                    : Entry::none();
            if (row < arguments_.rows) {
                working_list(local, row).set(slot, vacant);
            }
            if (slot == 0) {
                bounds().set(local, vacant.key());
            }
        });
    }

    template <Layout layout>
    TW_DEVICE void tile(const Tile<Real, layout>& keys, Coordinate origin, const Work& /*work*/) const {
        constexpr Digits lines = layout.registers.along(Axis::row);
        constexpr auto line_of = places_along<layout.registers, Axis::row>();
        constexpr auto column_of = places_along<layout.registers, Axis::column>();
        const int offset = origin.row - first_row_;
        const int first_local = offset / shape.period * shape.band + offset % shape.band;
        Real by_line[lines.size()][layout.registers.size() / lines.size()];
        TW_UNROLL
        for (int i = 0; i < keys.size; ++i) {
            by_line[line_of.values[i]][column_of.values[i]] = keys.values[i];
        }
        Real bound[lines.size()];
        bool found[lines.size()];
        bool any_found = false;
        bool has_nan = false;
        TW_UNROLL
        for (int i = 0; i < lines.size(); ++i) {
            const int row = keys.coordinate(0).row + lines.at(i).row;
            bound[i] = bounds().get(first_local + row);
            const Real least = least_of(by_line[i]);
            found[i] = may_enter(least, bound[i]) && origin.row + row < arguments_.rows;
            any_found = any_found || found[i];
            has_nan = has_nan || isa::is_nan(least);
        }
        if (any_lane(any_found) && origin.column < arguments_.columns) {
            static_assert(layout.registers.size() <= 32, "a word needs a bit for each key");
            u32 entrants = 0;
            TW_UNROLL
            for (int i = 0; i < keys.size; ++i) {
                const int line = line_of.values[i];
                entrants |= found[line] && may_enter(keys.values[i], bound[line]) ? 1U << i : 0;
            }
            if (has_nan) {
                entrants = without_late_nans(keys, entrants, origin, first_local);
            }
            admit(keys, allowed<layout>(entrants, origin), origin, first_local);
        }
    }

    TW_DEVICE void end() const {
        if (shape.capacity > 0 && list_ >= 0) {
            for_each_slot([&](int local, int row, int slot) {
                if (row < arguments_.rows) {
                    final_list(row).set(slot, working_list(local, row).get(slot));
                }
            });
        }
    }

private:
    using Entry = Neighbour<Real>;
    static constexpr int list_bytes = shape.pitch() * sizeof(Entry);

    /// A bound of NaN admits everything. A key that equals the bound comes later, so it loses.
    static TW_DEVICE bool may_enter(Real key, Real bound) { return !(key >= bound); }

    [[nodiscard]] TW_DEVICE SharedList<Real> bounds() const {
        return {shared_ + static_cast<u32>(shape.rows * list_bytes)};
    }

    [[nodiscard]] TW_DEVICE GlobalList<Entry> final_list(int row) const {
        const int lists = arguments_.lists_per_row;
        return {static_cast<Entry*>(arguments_.lists) +
                    static_cast<i64>(row) * lists * arguments_.shortlists.count + list_,
                lists};
    }

    [[nodiscard]] TW_DEVICE auto working_list([[maybe_unused]] int local, [[maybe_unused]] int row) const {
        if constexpr (shape.capacity > 0) {
            return SharedList<Entry>{shared_ + static_cast<u32>(local * list_bytes)};
        } else {
            return final_list(row);
        }
    }

    /// Shares the slots of the warp's lists among its lanes, between two synchronisations.
    template <class Body>
    TW_DEVICE void for_each_slot(Body body) const {
        synchronize_warp();
        TW_NO_UNROLL
        for (int index = lane_index(); index < shape.rows * arguments_.shortlists.count; index += wave_size) {
            const int local = index % shape.rows;
            body(local, first_row_ + local / shape.band * shape.period + local % shape.band,
                 index / shape.rows);
        }
        synchronize_warp();
    }

    /// NaN passes every bound, but a full list would spend a round on each only to refuse it.
    template <Layout layout>
    [[nodiscard]] TW_DEVICE u32 without_late_nans(const Tile<Real, layout>& keys, u32 entrants,
                                                  Coordinate origin, int first_local) const {
        constexpr Digits lines = layout.registers.along(Axis::row);
        constexpr auto line_of = places_along<layout.registers, Axis::row>();
        bool is_full[lines.size()];
        TW_UNROLL
        for (int i = 0; i < lines.size(); ++i) {
            const int row = keys.coordinate(0).row + lines.at(i).row;
            is_full[i] =
                origin.row + row < arguments_.rows &&
                working_list(first_local + row, origin.row + row).get(arguments_.shortlists.count - 1) <
                    Entry::none();
        }
        TW_UNROLL
        for (int i = 0; i < keys.size; ++i) {
            entrants &= is_full[line_of.values[i]] && isa::is_nan(keys.values[i]) ? ~(1U << i) : ~0U;
        }
        return entrants;
    }

    /// Without those that lie past the last column, or that the filter drops.
    template <Layout layout>
    [[nodiscard]] TW_DEVICE u32 allowed(u32 entrants, Coordinate origin) const {
        constexpr int width = layout.shape().column;
        if (arguments_.filter.data != nullptr || origin.column + width > arguments_.columns) {
            for (u32 rest = entrants; rest != 0; rest &= rest - 1) {
                const int index = isa::lowest_bit(rest);
                const Coordinate place = origin + Tile<Real, layout>::coordinate(index);
                entrants ^=
                    place.column < arguments_.columns && keeps(arguments_.filter, place) ? 0 : 1U << index;
            }
        }
        return entrants;
    }

    /// In each round, a group of lanes takes the first entrant of its first register that has one.
    template <Layout layout>
    TW_DEVICE void admit(const Tile<Real, layout>& keys, u32 entrants, Coordinate origin,
                         int first_local) const {
        constexpr int group = layout.lanes.bits_along(Axis::column);
        constexpr u32 nothing = ~0U;
        constexpr u32 lanes = wave_size;
        const auto own_lane = static_cast<u32>(lane_index());
        synchronize_warp();
        TW_NO_UNROLL
        while (any_lane(entrants != 0)) {
            const u32 own = entrants == 0 ? nothing : isa::lowest_bit(entrants) * lanes + own_lane;
            const u32 chosen = across_lanes<group>(own, [](u32 x, u32 y) { return lesser(x, y); });
            entrants &= chosen == own ? entrants - 1 : entrants;
            const int index = static_cast<int>(chosen / lanes % keys.size);
            const int lane = static_cast<int>(chosen % lanes);
            const Real key = by_words(keys.chosen(index),
                                      [&](u32 word) { return exchange_word(word, lane ^ lane_index()); });
            constexpr Layout places = layout;
            // Even a group with no entrant reads only its own lists.
            const int row = keys.coordinate(index).row;
            const Entry entry = Entry::of(key, origin.column + places.at(index, lane).column);
            insert<layout.lanes>(chosen == nothing ? Entry::none() : entry, first_local + row,
                                 lesser(origin.row + row, arguments_.rows - 1));
        }
    }

    /// Each slot from the entry's place on takes what is before it.
    template <Digits lanes>
    TW_DEVICE void insert(const Entry& entry, int local, int row) const {
        constexpr Digits all_lanes = lanes;
        constexpr Digits members = lanes.along(Axis::column);
        constexpr int together = greater(16 / members.size(), 1);
        constexpr int stretch = together * members.size();
        const int count = arguments_.shortlists.count;
        const auto list = working_list(local, row);
        Entry last = Entry::none();
        TW_NO_UNROLL
        for (int first = shape.capacity == stretch ? 0 : (count - 1) / stretch * stretch; first >= 0;
             first -= stretch) {
            Entry before[together];
            Entry held[together];
            const int own_first = first + all_lanes.place_along(Axis::column, lane_index());
            TW_UNROLL
            for (int i = 0; i < together; ++i) {
                const int slot = lesser(own_first + i * members.size(), count - 1);
                before[i] = list.get(greater(slot - 1, 0));
                held[i] = list.get(slot);
            }
            synchronize_warp();
            TW_UNROLL
            for (int i = 0; i < together; ++i) {
                const int slot = own_first + i * members.size();
                const Entry moved = entry < before[i] && slot > 0 ? before[i] : entry;
                const bool moves = entry < held[i] && slot < count;
                if (moves) {
                    list.set(slot, moved);
                }
                last = slot == count - 1 && moves ? moved : last;
            }
        }
        if (last < Entry::none()) {
            bounds().set(local, last.key());
        }
        synchronize_warp();
    }

    const Arguments& arguments_;
    SharedAddress shared_;
    int first_row_ = 0;
    int list_ = -1;
};

} // namespace tilework::kernel
