// The reductions of an epilogue's sinks, over one chunk of values.
#pragma once

#include "backend/cpu/micro/vector.hpp"

namespace tilework::detail::cpu {

/// As integers, magnitudes keep their order and NaN is above them all.
template <class T>
TW_INLINE void join_amax(const T* values, std::int64_t count, T& amax) {
    using Bits = kernel::Choose<is_same<T, f32>, std::int32_t, std::int64_t>;
    const Bits all_but_sign = ~kernel::bit_cast<Bits>(-T{0});
    auto largest = kernel::bit_cast<Bits>(amax);
    for (std::int64_t index = 0; index < count; ++index) {
        const Bits magnitude = kernel::bit_cast<Bits>(values[index]) & all_but_sign;
        largest = magnitude > largest ? magnitude : largest;
    }
    amax = kernel::bit_cast<T>(largest);
}

template <class Isa, class T>
TW_INLINE T sum_row(const T* values, std::int64_t count) {
    constexpr int width = lanes<Isa, T>;
    const std::int64_t whole = count / width * width;
    // The padding of a row holds whatever the steps made of zeros.
    Vector<Isa, T> sums = whole < count ? gather<Isa, T>(values + whole, 1, count - whole) : Vector<Isa, T>{};
    for (std::int64_t start = 0; start < whole; start += width) {
        sums += load<Isa, T>(values + start);
    }
    return sum_lanes<T, width>(sums);
}

template <class Isa, class T>
void reduce(Sink::Kind kind, Rows from, std::int64_t rows, std::int64_t columns, void* into) {
    T* __restrict const totals = static_cast<T*>(into);
    for (std::int64_t row = 0; row < rows; ++row) {
        const T* __restrict const values = static_cast<const T*>(from.data) + row * from.stride;
        if (kind == Sink::Kind::amax) {
            join_amax(values, columns, *totals);
        } else if (kind == Sink::Kind::row_sums) {
            totals[row] += sum_row<Isa>(values, columns);
        } else {
            for (std::int64_t column = 0; column < columns; ++column) {
                totals[column] += values[column];
            }
        }
    }
}

} // namespace tilework::detail::cpu
