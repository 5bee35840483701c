// The order of neighbours: by key, with NaN after every number, and then by index.
#pragma once

#include "tilework/kernel/isa/arithmetic.hpp"

namespace tilework::kernel {

/// The key is held as an integer that has the same order.
template <Floating Real>
struct alignas(2 * sizeof(Real)) Neighbour {
    using Bits = Choose<is_same<Real, f32>, u32, u64>;
    static constexpr Bits all_ones = ~Bits{0};

    Bits order;
    Bits index;

    /// It comes after every other.
    static TW_INLINE Neighbour none() { return {all_ones, all_ones}; }

    static TW_INLINE Neighbour of(Real key, Bits index) {
        // Adding 0 turns -0 into 0.
        const Bits bits = bit_cast<Bits>(key + 0);
        return {isa::is_nan(key) ? all_ones : (bits & sign) != 0 ? ~bits : bits | sign, index};
    }

    [[nodiscard]] TW_INLINE Real key() const {
        return bit_cast<Real>((order & sign) != 0 ? order ^ sign : ~order);
    }
    [[nodiscard]] TW_INLINE bool exists() const { return index != all_ones; }

    TW_INLINE bool operator<(const Neighbour& other) const {
        // Neither form has a branch.
        if constexpr (is_same<Real, f32>) {
            return (u64{order} << 32 | index) < (u64{other.order} << 32 | other.index);
        } else {
            return (int{order < other.order} | (int{order == other.order} & int{index < other.index})) != 0;
        }
    }

private:
    static constexpr Bits sign = all_ones ^ (all_ones >> 1);
};

/// Puts `newcomer` in place of the root of a heap of `size`, whose root is its last in order, and gives the
/// new root. `heap` has `get(slot)` and `set(slot, neighbour)`.
template <class Heap, class Entry>
TW_INLINE Entry replace_root(const Heap& heap, int size, Entry newcomer) {
    Entry root = newcomer;
    int slot = 0;
    for (int left = 1; left < size; left = 2 * slot + 1) {
        const int right = lesser(left + 1, size - 1);
        const Entry first = heap.get(left);
        const Entry second = heap.get(right);
        const Entry later = first < second ? second : first;
        if (!(newcomer < later)) {
            break;
        }
        heap.set(slot, later);
        root = slot == 0 ? later : root;
        slot = first < second ? right : left;
    }
    heap.set(slot, newcomer);
    return root;
}

} // namespace tilework::kernel
