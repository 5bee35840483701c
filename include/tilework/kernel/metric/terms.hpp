// The arithmetic of the metrics, defined once for every target. It has no branches, so host loops over it
// vectorise.
#pragma once

#include "tilework/kernel/epilogue/functions.hpp"
#include "tilework/kernel/metric/formula.hpp"

namespace tilework::kernel {

/// x ln(x / m) + y ln(y / m), for their mean m.
template <Floating Real>
TW_INLINE Real jensen_shannon_term(Real x, Real y) {
    constexpr auto series_end = static_cast<Real>(is_same<Real, f32> ? 0.25 : 0x1p-5);
    const Real mean = (x + y) / 2;
    const auto half = [&](Real z) { return z == 0 ? z : z * kernel::log(z / mean); };
    // The two halves cancel for close numbers, but the series in their relative difference does not.
    const Real t = (x - y) / (x + y);
    const Real u = t * t;
    const Real series = 1 + u * (Real{1} / 6 + u * (Real{1} / 15 + u * (Real{1} / 28 + u * (Real{1} / 45))));
    return isa::magnitude(t) < series_end ? mean * u * series : half(x) + half(y);
}

/// Joins the totals of two parts of K.
template <Pairing pairing, Floating Real>
TW_INLINE Real join_totals(Real first, Real second) {
    return pairing == Pairing::largest_difference ? isa::maximum(first, second) : first + second;
}

/// `total`, which starts at 0, with one more pair of elements. Only `powered_difference` uses `p`.
template <Pairing pairing, Floating Real>
TW_INLINE Real add_pair(Real total, Real x, Real y, [[maybe_unused]] Real p) {
    using enum Pairing;
    [[maybe_unused]] const Real gap = isa::magnitude(x - y);
    if constexpr (pairing == product) {
        return isa::multiply_add(x, y, total);
    } else if constexpr (pairing == squared_difference) {
        return isa::multiply_add(x - y, x - y, total);
    } else if constexpr (pairing == powered_difference) {
        return total + kernel::exp(p * kernel::log(gap));
    } else if constexpr (pairing == relative_difference) {
        const Real size = isa::magnitude(x) + isa::magnitude(y);
        return total + gap / (size == 0 ? Real{1} : size);
    } else if constexpr (pairing == inequality) {
        return total + (x != y ? Real{1} : Real{0});
    } else if constexpr (pairing == jensen_shannon) {
        return total + jensen_shannon_term(x, y);
    } else if constexpr (pairing == relative_entropy) {
        const auto log_or_zero = [](Real z) { return kernel::log(z == 0 ? Real{1} : z); };
        return isa::multiply_add(x, log_or_zero(x) - log_or_zero(y), total);
    } else {
        return join_totals<pairing>(total, gap);
    }
}

/// The distance from the total over `k` pairs.
template <Floating Real>
TW_INLINE Real finish_total(Ending ending, Real total, Real k, Real p) {
    switch (ending) {
    case Ending::root:
        return kernel::sqrt(total);
    case Ending::half:
        return total / 2;
    case Ending::root_of_half:
        return kernel::sqrt(total / 2);
    case Ending::pth_root:
        return kernel::exp(kernel::log(total) / p);
    case Ending::mean:
        return total / k;
    case Ending::complement_of_mean:
        return (k - total) / k;
    case Ending::root_of_complement:
        return kernel::sqrt(relu(1 - total));
    default:
        return total;
    }
}

/// An angular distance from the product of two unit rows and from their squared difference. The first keeps
/// the ties among rows with equal products, such as orthogonal ones, and the second does not cancel.
template <Floating Real>
TW_INLINE Real angular_distance(Real product, Real squared_difference) {
    constexpr auto close = static_cast<Real>(is_same<Real, f32> ? 0x1p-4 : 0x1p-12);
    return squared_difference < 2 * close ? squared_difference / 2 : isa::minimum(Real{2}, 1 - product);
}

/// What a RowMap does to the elements of one row. The mean has two parts, so that subtracting it loses
/// nothing however far the row is from the origin.
template <Floating Real>
struct RowTransform {
    Real mean = 0;
    Real rest_of_mean = 0;
    Real scale = 1;

    template <RowMap map>
    [[nodiscard]] TW_INLINE Real unscaled(Real x) const {
        if constexpr (map == RowMap::centred_unit) {
            return (x - mean) - rest_of_mean;
        } else if constexpr (map == RowMap::root) {
            return kernel::sqrt(x);
        } else if constexpr (map == RowMap::truth) {
            return x != 0 ? Real{1} : Real{0};
        } else {
            return x;
        }
    }

    template <RowMap map>
    [[nodiscard]] TW_INLINE Real apply(Real x) const {
        if constexpr (map == RowMap::unit || map == RowMap::centred_unit || map == RowMap::unit_sum) {
            // A bare product could be fused with the subtraction that follows, and equal rows would differ.
            return isa::multiply_add(unscaled<map>(x), scale, Real{0});
        } else {
            return unscaled<map>(x);
        }
    }
};

} // namespace tilework::kernel
