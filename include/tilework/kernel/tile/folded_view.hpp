// A matrix whose rows are several axes with no one stride, such as the pixels of images with channels first.
#pragma once

#include "tilework/kernel/schedule/divisor.hpp"
#include "tilework/kernel/tile/view.hpp"

namespace tilework::kernel {

/// Reads a row's number as four digits, the fastest first.
struct Fold {
    static constexpr int inner_digits = 3;

    Divisor extents[inner_digits] = {Divisor(1), Divisor(1), Divisor(1)};
    i64 strides[inner_digits + 1] = {};

    [[nodiscard]] TW_INLINE i64 offset_of(int row) const {
        i64 offset = 0;
        TW_UNROLL
        for (int digit = 0; digit < inner_digits; ++digit) {
            const auto [rest, place] = extents[digit].divide(row);
            offset += place * strides[digit];
            row = rest;
        }
        return offset + row * strides[inner_digits];
    }
};

/// The fold takes the place of the row stride.
struct FoldedView : MatrixView {
    Fold fold;
};

/// For lanes whose rows differ only in the fastest digit, and so need the divisions once.
struct LinedView : FoldedView {};

} // namespace tilework::kernel
