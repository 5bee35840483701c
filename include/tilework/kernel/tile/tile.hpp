// Tiles in registers. The layout is part of the type, so code can only ask for it, never assume it.
#pragma once

#include "tilework/kernel/isa/device.hpp"
#include "tilework/kernel/tile/layout.hpp"

namespace tilework::kernel {

/// Applies a function of 32 bits to each word of a number.
template <class T, class Function>
TW_DEVICE T by_words(T value, Function function) {
    constexpr int bytes = sizeof(T);
    auto words = bit_cast<Vector<u32, bytes / sizeof(u32)>>(value);
    TW_UNROLL
    for (u32& word : words.values) {
        word = function(word);
    }
    return bit_cast<T>(words);
}

/// The value, made here. Otherwise the compiler would make it again in each branch that uses it.
template <class T>
TW_DEVICE T pinned(T value) {
    return by_words(value, [](u32 word) { return bit_cast<u32>(copy_here(bit_cast<f32>(word))); });
}

/// Combines the values of the lanes whose numbers differ only in the bits of `mask`. Each gets the result.
template <int mask, class T, class Combine>
TW_DEVICE T across_lanes(T value, Combine combine) {
    TW_UNROLL
    for (int bit = 1; bit < wave_size; bit *= 2) {
        if ((mask & bit) != 0) {
            value = combine(value, by_words(value, [&](u32 word) { return exchange_word(word, bit); }));
        }
    }
    return value;
}

struct Count {
    /// Of the lanes with lower numbers.
    int before;
    int total;
};

TW_DEVICE Count count_across_lanes(int own) {
    Count count{0, own};
    TW_UNROLL
    for (int bit = 1; bit < wave_size; bit *= 2) {
        const auto others = static_cast<int>(exchange_word(static_cast<u32>(count.total), bit));
        count.before += (lane_index() & bit) != 0 ? others : 0;
        count.total += others;
    }
    return count;
}

/// One lane's share of a tile.
template <class T, Layout tile_layout>
struct Tile {
    static constexpr int size = tile_layout.registers.size();

    T values[size];

    /// Where this lane's register lies, counted from its warp's origin.
    static TW_DEVICE Coordinate coordinate(int index) {
        constexpr Layout layout = tile_layout;
        return layout.at(index, lane_index());
    }

    /// The registers from `index` × `count` on. Registers cannot be indexed at run time, so an index that is
    /// not a constant costs a branch and a copy.
    template <int count>
    [[nodiscard]] TW_DEVICE auto piece(int index) const {
        static_assert(tile_layout.registers.splits_into_runs_of(count),
                      "choose a count that divides the digits");
        Tile<T, tile_layout.piece(count)> part;
        copy_piece<0, size / count>(part, index);
        return part;
    }

    /// One register, by an index that may differ between lanes. It costs a selection for each.
    template <int first = 0, int count = size>
    [[nodiscard]] TW_DEVICE T chosen(int index) const {
        static_assert((count & (count - 1)) == 0, "the size must be a power of two");
        if constexpr (count == 1) {
            return values[first];
        } else {
            const T low = chosen<first, count / 2>(index);
            const T high = chosen<first + count / 2, count / 2>(index);
            return (index & count / 2) != 0 ? high : low;
        }
    }

    /// The first or second members of a gated product's pairs.
    template <Axis axis>
    [[nodiscard]] TW_DEVICE auto half(int which) const {
        constexpr int run = tile_layout.half_run(axis);
        static_assert(run > 0, "both members of a pair must lie in one lane");
        Tile<T, tile_layout.halved(axis)> part;
        TW_UNROLL
        for (int i = 0; i < size / 2; ++i) {
            part.values[i] = values[i + (i / run + which) * run];
        }
        return part;
    }

private:
    template <int first, int end, class Piece>
    TW_DEVICE void copy_piece(Piece& part, int index) const {
        constexpr int middle = (first + end) / 2;
        if constexpr (end - first == 1) {
            TW_UNROLL
            for (int i = 0; i < Piece::size; ++i) {
                const T value = values[first * Piece::size + i];
                if constexpr (is_same<T, f32>) {
                    part.values[i] = copy_here(value);
                } else {
                    part.values[i] = pinned(value);
                }
            }
        } else if (index < middle) {
            copy_piece<first, middle>(part, index);
        } else {
            copy_piece<middle, end>(part, index);
        }
    }
};

} // namespace tilework::kernel
