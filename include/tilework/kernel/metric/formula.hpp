// The three parts of a metric: what is done to each row, to each pair of elements, and to their total.
#pragma once

#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::kernel {

enum class RowMap : u8 {
    none,
    /// To length 1.
    unit,
    /// To mean 0, and then length 1.
    centred_unit,
    /// To sum 1.
    unit_sum,
    root,
    /// 1 for every number but 0.
    truth,
};

/// A mainloop's inner operation. Each makes nothing of two zeros, so K may be padded with them.
enum class Pairing : u8 {
    product,
    squared_difference,
    absolute_difference,
    /// The total is the largest, not the sum.
    largest_difference,
    powered_difference,
    relative_difference,
    inequality,
    jensen_shannon,
    relative_entropy,
};

/// About how many instructions a pair takes.
TW_INLINE constexpr int instructions_of(Pairing pairing) {
    switch (pairing) {
    case Pairing::product:
        return 1;
    case Pairing::powered_difference:
        return 50;
    case Pairing::relative_difference:
        return 14;
    case Pairing::jensen_shannon:
        return 100;
    case Pairing::relative_entropy:
        return 13;
    default:
        return 2;
    }
}

/// Loops over such a pairing are not unrolled, or they would take many seconds to compile.
TW_INLINE constexpr bool is_long(Pairing pairing) {
    return instructions_of(pairing) > 2;
}

enum class Ending : u8 {
    none,
    root,
    half,
    root_of_half,
    pth_root,
    mean,
    complement_of_mean,
    root_of_complement
};

struct Formula {
    RowMap map = RowMap::none;
    Pairing pairing = Pairing::product;
    Ending ending = Ending::none;

    constexpr bool operator==(const Formula&) const = default;

    /// Half the squared difference of unit rows, which is 1 less their product.
    [[nodiscard]] TW_INLINE constexpr bool is_angular() const {
        return map == RowMap::unit || map == RowMap::centred_unit;
    }
    /// It can be had from a product and the rows' norms, but that cancels for close rows.
    [[nodiscard]] TW_INLINE constexpr bool cancels() const { return pairing == Pairing::squared_difference; }
    [[nodiscard]] TW_INLINE constexpr bool has_product_form() const {
        return cancels() || pairing == Pairing::product;
    }
    /// The inner product, of which the largest is the nearest.
    [[nodiscard]] TW_INLINE constexpr bool is_similarity() const { return *this == Formula{}; }
};

} // namespace tilework::kernel
