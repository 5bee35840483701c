// Merges candidates into each query's shortlist. They are a slab of keys, or the lists that a sink left.
#pragma once

#include "tilework/kernel/metric/sorting.hpp"
#include "tilework/kernel/tile/tile.hpp"

namespace tilework::kernel {

/// A block collects the candidates that beat the last of its shortlist, and sorts when its room is full.
/// Those of a sink are mostly among the first, so there it sorts after each round.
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
        // A sink's lists are sorted, so once every list has had a candidate refused, the rest would be too.
        int refused = 0;
        for (int first = 0;
             first < arguments_.candidates.columns && (!from_lists || refused < arguments_.lists_per_row);
             first += together * sorting_threads) {
            refused = collect(first + thread_index()) ? 0 : refused + together * sorting_threads;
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
    static constexpr int together = from_lists ? 4 : 16;

    [[nodiscard]] TW_DEVICE const Candidate* candidate_at(int column) const {
        const MatrixView& all = arguments_.candidates;
        return all.at<const Candidate>({query_, 0}) + lesser(column, all.columns - 1);
    }

    /// A bit for each of this thread's candidates that may beat the last entry.
    [[nodiscard]] TW_DEVICE u32 entrants(const Candidate (&candidates)[together]) const {
        const auto bound = static_cast<Real>(last_.key());
        u32 bits = 0;
        TW_UNROLL
        for (int i = 0; i < together; ++i) {
            if constexpr (from_lists) {
                bits |= candidates[i].exists() && entry_of(candidates[i], 0) < last_ ? 1U << i : 0;
            } else {
                bits |= candidates[i] > bound ? 0 : 1U << i;
            }
        }
        return bits;
    }

    [[nodiscard]] TW_DEVICE Entry entry_of(const Candidate& candidate, [[maybe_unused]] int column) const {
        if constexpr (from_lists) {
            return Entry::of(candidate.key(), arguments_.first_index + candidate.index);
        } else {
            return Entry::of(candidate, arguments_.first_index + column);
        }
    }

    /// Takes this thread's candidates from `first` on, and says whether the block had any use for its own.
    TW_DEVICE bool collect(int first) {
        Candidate candidates[together];
        TW_UNROLL
        for (int i = 0; i < together; ++i) {
            candidates[i] = load_global(candidate_at(first + i * sorting_threads));
        }
        const int inside = divide_up(greater(arguments_.candidates.columns - first, 0), sorting_threads);
        u32 waiting = entrants(candidates) & ((1U << lesser(inside, together)) - 1);
        for (u32 rest = from_lists ? 0 : waiting; rest != 0; rest &= rest - 1) {
            const int index = isa::lowest_bit(rest);
            const int column = first + index * sorting_threads;
            // Later keys lose ties.
            const bool enters = entry_of(load_global(candidate_at(column)), column) < last_;
            waiting ^= enters && keeps(arguments_.filter, {query_, column}) ? 0 : 1U << index;
        }
        for (bool any = false;; any = true) {
            const Count count = count_across_block(isa::count_bits(waiting));
            const int capacity = arguments_.room.capacity;
            for (int slot = size_ + count.before; waiting != 0 && slot < capacity;
                 waiting &= waiting - 1, ++slot) {
                const int column = first + isa::lowest_bit(waiting) * sorting_threads;
                room_.set(slot, entry_of(load_global(candidate_at(column)), column));
            }
            const bool fits = size_ + count.total <= capacity;
            size_ = lesser(size_ + count.total, capacity);
            if (from_lists || !fits) {
                shorten();
            }
            if (fits) {
                return any || count.total > 0;
            }
            waiting &= entrants(candidates);
        }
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
