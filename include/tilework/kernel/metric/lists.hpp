// Lists of neighbours in a GPU's memory, and the filter on what enters them.
#pragma once

#include "tilework/kernel/isa/device.hpp"
#include "tilework/kernel/metric/neighbour.hpp"
#include "tilework/kernel/ops/distance_arguments.hpp"

namespace tilework::kernel {

template <class Entry>
struct SharedList {
    SharedAddress first;

    [[nodiscard]] TW_DEVICE Entry get(int slot) const {
        return load_shared<Entry>(first + slot * sizeof(Entry));
    }
    TW_DEVICE void set(int slot, const Entry& entry) const {
        store_shared(first + slot * sizeof(Entry), entry);
    }
};

template <class Entry>
struct GlobalList {
    Entry* first;
    int stride = 1;

    [[nodiscard]] TW_DEVICE Entry get(int slot) const { return load_global(first + slot * stride); }
    TW_DEVICE void set(int slot, const Entry& entry) const { store_global(first + slot * stride, entry); }
};

TW_DEVICE GlobalList<Neighbour<f64>> shortlist_of(const Shortlists& shortlists, int query) {
    return {static_cast<Neighbour<f64>*>(shortlists.data) + static_cast<i64>(query) * shortlists.count};
}

TW_DEVICE bool keeps(const FilterView& filter, Coordinate place) {
    if (filter.data == nullptr) {
        return true;
    }
    const i64 position = filter.first + place.row * filter.row_stride + place.column * filter.column_stride;
    const u32 byte = load_global(filter.data + (filter.in_bits ? position >> 3 : position));
    return (filter.in_bits ? byte >> (position & 7) & 1 : byte) != 0;
}

TW_DEVICE bool is_wanted(const u8* wanted, int query) {
    return wanted == nullptr || load_global(wanted + query) != 0;
}

} // namespace tilework::kernel
