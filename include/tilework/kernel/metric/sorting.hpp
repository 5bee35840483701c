// Sorts a list of neighbours with a whole block.
#pragma once

#include "tilework/kernel/metric/lists.hpp"

namespace tilework::kernel {

static_assert(sizeof(Neighbour<f64>) == sorted_entry_bytes);

/// This block's own.
template <bool in_shared_memory>
TW_DEVICE auto list_in(const SortingRoom& room) {
    if constexpr (in_shared_memory) {
        return SharedList<Neighbour<f64>>{shared_memory() + sorting_counter_bytes};
    } else {
        return GlobalList<Neighbour<f64>>{static_cast<Neighbour<f64>*>(room.data) +
                                          static_cast<i64>(block_index()) * room.capacity};
    }
}

/// Each thread counts the entries that come before its own, which needs no rounds.
template <class List>
TW_DEVICE void sort_by_counting(const List& list, int size) {
    const int own = thread_index();
    Neighbour<f64> entry{};
    int place = 0;
    if (own < size) {
        entry = list.get(own);
        for (int other = 0; other < size; ++other) {
            place += list.get(other) < entry ? 1 : 0;
        }
    }
    synchronize_block();
    // Missing entries are all equal, so they would leave gaps.
    if (own < size) {
        list.set(own, Neighbour<f64>::none());
    }
    synchronize_block();
    if (own < size && entry.exists()) {
        list.set(place, entry);
    }
    synchronize_block();
}

/// A bitonic network whose every comparison puts the lesser first. So the slots past `size` can count as last
/// without being touched.
template <class List>
TW_DEVICE void sort_by_network(const List& list, int size) {
    TW_NO_UNROLL
    for (int half = 1; half < size; half *= 2) {
        TW_NO_UNROLL
        for (int gap = half; gap > 0; gap /= 2) {
            for (int pair = thread_index();; pair += sorting_threads) {
                const int low = 2 * pair - (pair & (gap - 1));
                const int high = low ^ (gap == half ? 2 * gap - 1 : gap);
                if (low >= size) {
                    break;
                }
                if (high < size) {
                    const Neighbour<f64> first = list.get(low);
                    const Neighbour<f64> second = list.get(high);
                    if (second < first) {
                        list.set(low, second);
                        list.set(high, first);
                    }
                }
            }
            synchronize_block();
        }
    }
}

/// It synchronises the block before and after.
template <class List>
TW_DEVICE void sort(const List& list, int size) {
    synchronize_block();
    if (size > sorting_threads) {
        sort_by_network(list, size);
    } else if (size > 1) {
        sort_by_counting(list, size);
    }
}

} // namespace tilework::kernel
