// The softmax of a row whose scores arrive a block at a time, for GPUs and the CPU.
#pragma once

#include "tilework/kernel/epilogue/exponential.hpp"

namespace tilework::kernel {

template <Floating Real>
inline constexpr Real log2_e = exponential::Constants<Real>::log2_e;

/// Scores are natural logarithms of weights, or else binary ones, which GPUs raise in one instruction less.
template <Floating Real, bool natural = true>
struct OnlineSoftmax {
    Real peak = -infinity<Real>();
    /// Of the weights so far.
    Real total = 0;

    static TW_INLINE Real weight(Real score, Real base) {
        return exponential::exp2_normal(natural ? (score - base) * log2_e<Real> : score - base);
    }

    /// The score whose weight is 1. While all are masked it is 0, because ∞ − ∞ is NaN.
    [[nodiscard]] TW_INLINE Real base() const { return peak == -infinity<Real>() ? 0 : peak; }

    /// Takes a block's highest score, and gives what multiplies all that was summed before the block.
    TW_INLINE Real raise(Real highest) {
        const Real before = peak;
        peak = isa::maximum(before, highest);
        const Real factor = weight(before, base());
        total *= factor;
        return factor;
    }

    /// What turns the weighted sum into a mean. A row that sees nothing gives zeros.
    [[nodiscard]] TW_INLINE Real share() const { return total == 0 ? 0 : 1 / total; }

    /// Always a natural logarithm.
    [[nodiscard]] TW_INLINE Real log_sum() const {
        return (natural ? peak : peak * exponential::Constants<Real>::ln2) + kernel::log(total);
    }
};

/// The base at which a row's weights add up to 1. Some libraries give +∞ for a row that sees nothing, and
/// here it is −∞; with either, no score has any weight.
template <Floating Real>
TW_INLINE Real base_of(Real log_sum) {
    return log_sum == -infinity<Real>() ? infinity<Real>() : log_sum;
}

/// Whether rounding may have lost the total in a log-sum, as it does where a mask has added −10⁹ to a whole
/// row. The gradients then add that row's weights up again.
template <Floating Real>
TW_INLINE bool hides_total(Real log_sum) {
    constexpr Real limit = 1 << 12;
    return isa::magnitude(log_sum) > limit && isa::magnitude(log_sum) < infinity<Real>();
}

/// What makes such a row's weights add up to 1, if they add up to `total`. Where rounding cannot explain the
/// gap, the keys are only a part of those that the log-sum is for, and their weights stay as they are.
template <Floating Real>
TW_INLINE Real share_of_hidden(Real log_sum, Real total) {
    const Real last_place = isa::magnitude(log_sum) / exponential::Constants<Real>::unit_spacing;
    return hides_total(log_sum) && total > 0 && isa::magnitude(kernel::log(total)) <= last_place ? 1 / total
                                                                                                 : 1;
}

} // namespace tilework::kernel
