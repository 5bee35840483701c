// An f64 result, with the range that a correct computation in lower precision may give instead.
#pragma once

#include "core/program.hpp"
#include "tilework/dtype.hpp"

namespace tilework::cli {

struct Rounding {
    /// The largest relative error of rounding to the nearest.
    double roundoff;
    /// The largest absolute error near zero.
    double underflow;
    double largest;
};

/// For a floating-point type that can be an output.
Rounding rounding_of(DType dtype);

struct Estimate {
    double exact;
    /// The ends of the range, which may be infinite. Both are NaN where nothing but NaN is right.
    double low;
    double high;
    bool may_be_nan;

    static Estimate exactly(double value);

    /// A number on its way into a kernel, which may round what f32 cannot hold.
    static Estimate given(double value, const Rounding& rounding);

    /// The range after the value is rounded, overflow included.
    [[nodiscard]] Estimate rounded_to(const Rounding& rounding) const;

    /// The same for an output, which saturates if it is FP8 or an integer.
    [[nodiscard]] Estimate stored_as(DType dtype) const;

    /// The error of `result` as a share of what the range allows on that side: up to 1 is right.
    [[nodiscard]] double share_of_bound(double result) const;
};

/// One step of an epilogue, by libm and interval arithmetic. An operation with one input ignores `y`.
Estimate apply(detail::Operation operation, const Estimate& x, const Estimate& y, const Rounding& rounding);

} // namespace tilework::cli
