// Which keys a query sees: causal masks and sliding windows are both a band along the diagonal.
#pragma once

#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::kernel {

/// With these, no sum of positions and reaches leaves 32 bits.
inline constexpr int longest_sequence = 1 << 28;
inline constexpr int unlimited_reach = 2 * longest_sequence;

/// Positions in a sequence. It is empty unless `end` is the greater.
struct Interval {
    int begin;
    int end;
};

/// A row sees the columns that lie from `lower` to `upper` past the diagonal.
struct Band {
    int lower = -unlimited_reach;
    int upper = unlimited_reach;
    /// The diagonal joins the last row to the last column, instead of the first to the first.
    bool joins_ends = false;

    [[nodiscard]] TW_INLINE constexpr Band transposed() const { return {-upper, -lower, joins_ends}; }

    /// The same band between sequences of these lengths, counted from their first positions.
    [[nodiscard]] TW_INLINE constexpr Band between(int rows, int columns) const {
        const int shift = joins_ends ? columns - rows : 0;
        return {lower + shift, upper + shift};
    }

    /// Those of `columns` that any of the rows sees.
    [[nodiscard]] TW_INLINE constexpr Interval seen_by_any(Interval rows, Interval columns) const {
        return {greater(rows.begin + lower, columns.begin), lesser(rows.end + upper, columns.end)};
    }

    [[nodiscard]] TW_INLINE constexpr bool covers(Interval rows, Interval columns) const {
        return columns.begin >= rows.end - 1 + lower && columns.end <= rows.begin + 1 + upper;
    }

    constexpr bool operator==(const Band&) const = default;
};

} // namespace tilework::kernel
