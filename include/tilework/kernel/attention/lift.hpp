// Keeps f16 weights out of the subnormals, where the matrix instruction takes those as zero.
//
// In a long sequence most weights are that small, and together they count.
#pragma once

#include "tilework/kernel/attention/warp_rows.hpp"

namespace tilework::kernel {

/// Holds a power of two for each row, which takes its largest weight so far to the top of f16's range. The
/// row's sums are in that unit until the end. Unless it is `needed`, it does nothing.
template <AttentionShape shape, bool needed>
class Lift {
    using Rows = WarpRows<shape, void>;

public:
    template <class Weights, class Sums>
    TW_DEVICE void raise(Weights& weights, Sums& sums) {
        if constexpr (needed) {
            int largest[Rows::lines] = {};
            for_each_register(weights, [&](int i, RegisterPlace place) {
                const auto exponent =
                    static_cast<int>(bit_cast<u32>(isa::magnitude(weights.values[i])) >> fraction_bits);
                largest[place.line] = greater(largest[place.line], exponent - bias - least);
            });
            f32 changes[Rows::lines];
            TW_UNROLL
            for (int line = 0; line < Rows::lines; ++line) {
                const int of_row = across_lanes<Rows::sharing_lanes>(
                    largest[line], [](int x, int y) { return greater(x, y); });
                const f32 before = unit(line);
                levels_[line] = greater(levels_[line], lesser(of_row, -2 * least));
                changes[line] = before * factor(line);
            }
            for_each_register(weights,
                              [&](int i, RegisterPlace place) { weights.values[i] *= factor(place.line); });
            for_each_register(sums,
                              [&](int i, RegisterPlace place) { sums.values[i] *= changes[place.line]; });
        }
    }

    template <class Sums>
    TW_DEVICE void lower(Sums& sums) const {
        if constexpr (needed) {
            for_each_register(sums, [&](int i, RegisterPlace place) { sums.values[i] *= unit(place.line); });
        }
    }

private:
    static constexpr int fraction_bits = exponential::Format<f32>::fraction_bits;
    static constexpr int bias = exponential::Format<f32>::bias;
    /// Exponents count from here to as far above 0, so that every factor is a normal f32.
    static constexpr int least = -100;
    /// What lies below 2¹⁵ cannot round to infinity.
    static constexpr int top = 14;

    static TW_DEVICE f32 power(int exponent) {
        return bit_cast<f32>(static_cast<u32>(exponent + bias) << fraction_bits);
    }
    [[nodiscard]] TW_DEVICE f32 factor(int line) const { return power(top - least - levels_[line]); }
    [[nodiscard]] TW_DEVICE f32 unit(int line) const { return power(levels_[line] + least - top); }

    /// Of each row's largest weight, above `least`.
    int levels_[Rows::lines] = {};
};

} // namespace tilework::kernel
