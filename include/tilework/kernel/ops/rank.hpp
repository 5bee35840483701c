// The last pass of a search: it computes the shortlisted rows' distances in f64, and writes the nearest.
#pragma once

#include "tilework/kernel/metric/direct.hpp"
#include "tilework/kernel/metric/sorting.hpp"

namespace tilework::kernel {

/// Whether every row that the shortlist dropped is farther than `distance`. Keys and measures are of `Key`.
template <Formula formula, class Key>
TW_DEVICE bool is_proven(const RankArguments& arguments, int query, f64 distance) {
    const Neighbour<f64> last = shortlist_of(arguments.shortlists, query).get(arguments.shortlists.count - 1);
    if (arguments.measures == nullptr) {
        return !(last.key() < arguments.slack);
    }
    // For an angular metric, both this and the keys are negated.
    const f64 measure = load_global(static_cast<const Key*>(arguments.measures) + query);
    const f64 bound = formula.is_angular() ? 1 - last.key() * measure : last.key() + measure;
    const f64 total = formula.ending == Ending::root ? distance * distance : distance;
    return !last.exists() || (measure < infinity<f64>() && total < bound - arguments.slack);
}

template <Formula formula, class R, class List>
TW_DEVICE void measure_shortlist(const RankArguments& arguments, int query, const List& room) {
    using Entry = Neighbour<f64>;
    const int count = arguments.shortlists.count;
    const GlobalList<Entry> shortlist = shortlist_of(arguments.shortlists, query);
    TW_NO_UNROLL
    for (int first = thread_index() / wave_size * (wave_size / row_lanes); first < count;
         first += sorting_threads / row_lanes) {
        const int slot = first + lane_index() / row_lanes;
        const Entry entry = slot < count ? shortlist.get(slot) : Entry::none();
        f64 distance = 0;
        // If any row exists, so does row 0, which stands in for the missing.
        if (any_lane(entry.exists())) {
            distance = direct_distance<formula, f64, R>(arguments.rows, query,
                                                        entry.exists() ? static_cast<i64>(entry.index) : 0);
        }
        if (slot < count && lane_index() % row_lanes == 0) {
            room.set(slot, entry.exists()
                               ? Entry::of(formula.is_similarity() ? -distance : distance, entry.index)
                               : entry);
        }
    }
}

template <Formula formula, class R, class Key, bool in_shared_memory>
TW_DEVICE void rank(const RankArguments& arguments) {
    const auto room = list_in<in_shared_memory>(arguments.room);
    const int count = arguments.shortlists.count;
    const int wanted = arguments.indices.columns;
    await_previous_kernel();
    for (int query = block_index(); query < arguments.indices.rows; query += block_count()) {
        if (!is_wanted(arguments.wanted, query)) {
            continue;
        }
        measure_shortlist<formula, R>(arguments, query, room);
        sort(room, count);
        for (int slot = thread_index(); slot < wanted; slot += sorting_threads) {
            const Neighbour<f64> entry = slot < count ? room.get(slot) : Neighbour<f64>::none();
            const f64 key = entry.exists() ? entry.key() : infinity<f64>();
            const f64 distance = formula.is_similarity() ? 0 - key : key;
            store_global(arguments.indices.at<i64>({query, slot}), static_cast<i64>(entry.index));
            if (arguments.distances_are_f64) {
                store_global(arguments.distances.at<f64>({query, slot}), distance);
            } else {
                store_global(arguments.distances.at<f32>({query, slot}), static_cast<f32>(distance));
            }
            if (formula.cancels() && arguments.unproven != nullptr && slot == wanted - 1) {
                store_global(arguments.unproven + query,
                             static_cast<u8>(is_proven<formula, Key>(arguments, query, distance) ? 0 : 1));
            }
        }
        synchronize_block();
    }
}

} // namespace tilework::kernel
