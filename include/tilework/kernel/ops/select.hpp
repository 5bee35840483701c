// Merges candidates into each query's shortlist. They are a slab of keys, or the lists that a sink left.
#pragma once

#include "tilework/kernel/metric/sorting.hpp"
#include "tilework/kernel/tile/tile.hpp"

namespace tilework::kernel {

/// A block collects the candidates that beat the last of its shortlist, and sorts only when its room is full.
template <class Real, bool from_lists, bool in_shared_memory>
class Selection {
public:
    TW_DEVICE Selection(const SelectArguments& arguments, int query)
        : arguments_(arguments), query_(query), room_(list_in<in_shared_memory>(arguments.room)) {}

    TW_DEVICE void run() {
        const Shortlists& shortlists = arguments_.shortlists;
        const GlobalList<Entry> shortlist = shortlist_of(shortlists, query_);
        if (shortlists.continue_earlier) {
            for (int slot = thread_index(); slot < shortlists.count; slot += sorting_threads) {
                room_.set(slot, shortlist.get(slot));
            }
            size_ = sorted_ = shortlists.count;
            last_ = shortlist.get(size_ - 1);
        }
        for (int first = 0; first < arguments_.candidates.columns; first += together * sorting_threads) {
            collect(first + thread_index());
        }
        shorten();
        for (int slot = thread_index(); slot < shortlists.count; slot += sorting_threads) {
            shortlist.set(slot, slot < size_ ? room_.get(slot) : Entry::none());
        }
        synchronize_block();
    }

private:
    using Entry = Neighbour<f64>;
    using Candidate = Choose<from_lists, Neighbour<Real>, Real>;
    /// Loads in flight.
    static constexpr int together = 8;

    [[nodiscard]] TW_DEVICE Entry entry_of(const Candidate& candidate, [[maybe_unused]] int column) const {
        if constexpr (from_lists) {
            return candidate.exists() ? Entry::of(candidate.key(), arguments_.first_index + candidate.index)
                                      : Entry::none();
        } else {
            return Entry::of(candidate, arguments_.first_index + column);
        }
    }

    /// Takes this thread's candidates from `first` on.
    TW_DEVICE void collect(int first) {
        const MatrixView& all = arguments_.candidates;
        Candidate candidates[together];
        TW_UNROLL
        for (int i = 0; i < together; ++i) {
            const int column = lesser(first + i * sorting_threads, all.columns - 1);
            candidates[i] = load_global(all.at<const Candidate>({query_, 0}) + column);
        }
        Entry entries[together];
        TW_UNROLL
        for (int i = 0; i < together; ++i) {
            const int column = first + i * sorting_threads;
            entries[i] = entry_of(candidates[i], column);
            if (column >= all.columns ||
                (!from_lists && entries[i] < last_ && !keeps(arguments_.filter, {query_, column}))) {
                entries[i] = Entry::none();
            }
        }
        while (!append(entries)) {
            shorten();
        }
    }

    /// Moves as many to the room as fit, and says whether the whole block's did.
    TW_DEVICE bool append(Entry (&entries)[together]) {
        int own = 0;
        TW_UNROLL
        for (const Entry& entry : entries) {
            own += entry < last_ ? 1 : 0;
        }
        const Count count = count_across_block(own);
        int slot = size_ + count.before;
        TW_UNROLL
        for (Entry& entry : entries) {
            if (entry < last_ && slot < arguments_.room.capacity) {
                room_.set(slot++, entry);
                entry = Entry::none();
            }
        }
        const int wanted = size_ + count.total;
        size_ = lesser(wanted, arguments_.room.capacity);
        return size_ == wanted;
    }

    static TW_DEVICE Count count_across_block(int own) {
        const Count in_warp = count_across_lanes(own);
        const int warp = thread_index() / wave_size;
        const SharedList<int> counters{shared_memory()};
        if (lane_index() == 0) {
            counters.set(warp, in_warp.total);
        }
        synchronize_block();
        Count count{in_warp.before, 0};
        TW_UNROLL
        for (int other = 0; other < sorting_threads / wave_size; ++other) {
            const int of_other = counters.get(other);
            count.before += other < warp ? of_other : 0;
            count.total += of_other;
        }
        synchronize_block();
        return count;
    }

    TW_DEVICE void shorten() {
        const int count = arguments_.shortlists.count;
        sort(room_, size_ > sorted_ ? size_ : 0);
        size_ = sorted_ = lesser(size_, count);
        last_ = size_ == count ? room_.get(count - 1) : Entry::none();
    }

    const SelectArguments& arguments_;
    int query_;
    Choose<in_shared_memory, SharedList<Entry>, GlobalList<Entry>> room_;
    int size_ = 0;
    /// How many of the first slots are in order.
    int sorted_ = 0;
    Entry last_ = Entry::none();
};

template <class Real, bool from_lists, bool in_shared_memory>
TW_DEVICE void select(const SelectArguments& arguments) {
    await_previous_kernel();
    for (int query = block_index(); query < arguments.candidates.rows; query += block_count()) {
        if (is_wanted(arguments.wanted, query)) {
            Selection<Real, from_lists, in_shared_memory>(arguments, query).run();
        }
    }
}

} // namespace tilework::kernel
