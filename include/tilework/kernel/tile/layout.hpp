// Layouts: which register of which lane holds each element of a tile, and where it lies in shared memory.
#pragma once

#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::kernel {

enum class Axis : u8 { row, column };

struct Coordinate {
    int row = 0;
    int column = 0;

    TW_INLINE constexpr Coordinate operator+(Coordinate other) const {
        return {row + other.row, column + other.column};
    }
    [[nodiscard]] TW_INLINE constexpr int along(Axis axis) const { return axis == Axis::row ? row : column; }
    /// With half the value along `axis`.
    [[nodiscard]] TW_INLINE constexpr Coordinate halved(Axis axis) const {
        return axis == Axis::row ? Coordinate{row / 2, column} : Coordinate{row, column / 2};
    }
    constexpr bool operator==(const Coordinate&) const = default;
};

/// One digit of an index: each of its `extent` values moves `stride` along an axis. Stride 0 repeats data.
struct Digit {
    int extent = 1;
    Axis axis = Axis::row;
    int stride = 0;

    constexpr bool operator==(const Digit&) const = default;
};

TW_INLINE constexpr Digit down(int extent, int stride = 1) {
    return {extent, Axis::row, stride};
}

TW_INLINE constexpr Digit across(int extent, int stride = 1) {
    return {extent, Axis::column, stride};
}

/// Reads an index as a number with these digits, the fastest first, and gives a coordinate.
struct Digits {
    static constexpr int capacity = 6;
    Digit digits[capacity] = {};

    [[nodiscard]] TW_INLINE constexpr int size() const {
        int product = 1;
        for (const Digit digit : digits) {
            product *= digit.extent;
        }
        return product;
    }

    [[nodiscard]] TW_INLINE constexpr Coordinate at(int index) const {
        Coordinate sum;
        auto rest = static_cast<u32>(index);
        TW_UNROLL
        for (const Digit digit : digits) {
            const int offset = static_cast<int>(rest % static_cast<u32>(digit.extent)) * digit.stride;
            rest /= static_cast<u32>(digit.extent);
            sum = sum + (digit.axis == Axis::row ? Coordinate{offset, 0} : Coordinate{0, offset});
        }
        return sum;
    }

    /// With one more digit, the slowest.
    [[nodiscard]] TW_INLINE constexpr Digits then(Digit slowest) const {
        int used = capacity;
        while (used > 0 && digits[used - 1].extent == 1) {
            --used;
        }
        Digits longer = *this;
        longer.digits[used] = slowest;
        return longer;
    }

    /// The digits that the first `count` indices use.
    [[nodiscard]] TW_INLINE constexpr Digits first(int count) const {
        Digits kept;
        for (int i = 0; i < capacity && count > 1; ++i) {
            kept.digits[i] = {lesser(digits[i].extent, count), digits[i].axis, digits[i].stride};
            count /= kept.digits[i].extent;
        }
        return kept;
    }

    /// Without the digits of the other axis.
    [[nodiscard]] TW_INLINE constexpr Digits along(Axis axis) const {
        Digits kept;
        for (int i = 0; i < capacity; ++i) {
            kept.digits[i] = digits[i].axis == axis ? digits[i] : Digit{};
        }
        return kept;
    }

    /// The index in `along(axis)` of the same row or column.
    [[nodiscard]] TW_INLINE constexpr int place_along(Axis axis, int index) const {
        int place = 0;
        int weight = 1;
        auto rest = static_cast<u32>(index);
        TW_UNROLL
        for (const Digit digit : digits) {
            place +=
                digit.axis == axis ? static_cast<int>(rest % static_cast<u32>(digit.extent)) * weight : 0;
            weight *= digit.axis == axis ? digit.extent : 1;
            rest /= static_cast<u32>(digit.extent);
        }
        return place;
    }

    /// The bits of an index that move along the axis, if the extents are powers of two.
    [[nodiscard]] TW_INLINE constexpr int bits_along(Axis axis) const {
        int mask = 0;
        int weight = 1;
        for (const Digit digit : digits) {
            mask |= digit.axis == axis && digit.stride != 0 ? (digit.extent - 1) * weight : 0;
            weight *= digit.extent;
        }
        return mask;
    }

    /// Whether every aligned run of `count` indices has the shape of the first.
    [[nodiscard]] TW_INLINE constexpr bool splits_into_runs_of(int count) const {
        for (const Digit digit : digits) {
            if (count <= digit.extent) {
                return digit.extent % count == 0;
            }
            if (count % digit.extent != 0) {
                return false;
            }
            count /= digit.extent;
        }
        return false;
    }

    constexpr bool operator==(const Digits&) const = default;
};

/// `place_along` for each index of `digits`.
template <Digits digits, Axis axis>
TW_INLINE constexpr auto places_along() {
    struct Table {
        u8 values[digits.size()];
    } table{};
    for (int index = 0; index < digits.size(); ++index) {
        table.values[index] = static_cast<u8>(digits.place_along(axis, index));
    }
    return table;
}

/// A tile's spread over a group of warps. An element's coordinate is the sum of three parts.
struct Layout {
    Digits registers = Digits{};
    Digits lanes = Digits{};
    Digits warps = Digits{};

    [[nodiscard]] TW_INLINE constexpr Coordinate at(int register_index, int lane, int warp = 0) const {
        return registers.at(register_index) + lanes.at(lane) + warps.at(warp);
    }

    [[nodiscard]] TW_INLINE constexpr Coordinate shape() const {
        return at(registers.size() - 1, lanes.size() - 1, warps.size() - 1) + Coordinate{1, 1};
    }

    /// What one warp holds in its first `count` registers.
    [[nodiscard]] TW_INLINE constexpr Layout piece(int count) const {
        return {registers.first(count), lanes, Digits{}};
    }

    /// How many consecutive registers hold neighbours in a row.
    [[nodiscard]] TW_INLINE constexpr int run_length() const {
        const Digit fastest = registers.digits[0];
        return fastest == across(fastest.extent) ? fastest.extent : 1;
    }

    /// In a gated product, the first half of each warp's columns, or rows, pairs up with the second. The
    /// halves alternate in runs of this many registers. It is 0 if a pair would lie in two lanes.
    [[nodiscard]] TW_INLINE constexpr int half_run(Axis axis = Axis::column) const {
        int run = 0;
        int size = 1;
        for (const Digit digit : registers.digits) {
            size *= digit.extent;
            run = digit.axis == axis && digit.extent > 1 ? size / 2 : run;
        }
        return run > 0 && 2 * registers.at(run).along(axis) == piece(size).shape().along(axis) ? run : 0;
    }

    /// The layout of those pairs.
    [[nodiscard]] TW_INLINE constexpr Layout halved(Axis axis) const {
        Layout half = *this;
        int size = 1;
        for (Digit& digit : half.registers.digits) {
            size *= digit.extent;
            digit.extent /= digit.extent > 1 && size == 2 * half_run(axis) ? 2 : 1;
        }
        for (Digit& digit : half.warps.digits) {
            digit.stride /= digit.axis == axis ? 2 : 1;
        }
        return half;
    }

    constexpr bool operator==(const Layout&) const = default;
};

/// A layout of one group of lanes in which neighbouring lanes hold neighbouring runs of a row, as global
/// memory likes. The columns are a power of two.
TW_INLINE constexpr Layout coalesced_layout(Coordinate shape, int run, int lanes) {
    const int lanes_across = lesser(lanes, shape.column / run);
    const int lanes_down = lesser(lanes / lanes_across, shape.row);
    return {.registers = {{across(run), across(shape.column / (run * lanes_across), run * lanes_across),
                           down(shape.row / lanes_down, lanes_down)}},
            .lanes = {
                {across(lanes_across, run), down(lanes_down), down(lanes / (lanes_across * lanes_down), 0)}}};
}

/// A row-major tile in shared memory whose 16-byte chunks are permuted as TMA permutes them, so that a column
/// of chunks spreads over all banks. A pitch of 0 repeats one row.
struct SharedLayout {
    int pitch_bytes = 0;
    /// With more banks than TMA has, more rows lie side by side in them, and those share a permutation.
    int banks = 32;

    [[nodiscard]] TW_INLINE constexpr u32 offset(int row, int column_bytes) const {
        constexpr int chunk_bits = 4;
        constexpr int bank_line_bits = 7;
        const int chunks = lesser(greater(pitch_bytes >> chunk_bits, 1), 1 << (bank_line_bits - chunk_bits));
        const auto plain = static_cast<u32>(row * pitch_bytes + column_bytes);
        // TMA has no rows longer than the banks. Those are permuted by their own number.
        const u32 line = pitch_bytes > 1 << bank_line_bits ? static_cast<u32>(row)
                                                           : plain / static_cast<u32>(banks * sizeof(u32));
        return plain ^ ((line & static_cast<u32>(chunks - 1)) << chunk_bits);
    }
};

} // namespace tilework::kernel
