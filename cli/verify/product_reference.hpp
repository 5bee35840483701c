// Multiplies matrices in f64, with an error bound for each element.
#pragma once

#include <cstdint>
#include <vector>

#include "verify/estimate.hpp"
#include "verify/factor.hpp"

namespace tilework::cli {

/// The most rows and columns in one call of `multiply_lines`. Their sums fit in the level 2 cache.
inline constexpr std::int64_t reference_tile = 64;

/// Some rows of A, or some columns of B.
struct Lines {
    const Factor& factor;
    std::vector<Factor::Line> starts;
};

/// How a right kernel may form its sums.
struct Summation {
    Rounding rounding;
    /// The sums are i32: exact, and wrapped.
    bool is_integer = false;
    /// The relative error of each product, beyond `rounding`'s.
    double product_error = 0;
    /// For so many terms at a time, FP8 sums may stay in a matrix unit's own precision. 0 if they may not.
    std::int64_t narrow_terms = 0;
};

/// Each row times each column, in row-major order, with the error that the summation may add.
std::vector<Estimate> multiply_lines(const Lines& rows, const Lines& columns, const Summation& summation);

} // namespace tilework::cli
