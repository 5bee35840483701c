// Multiplies matrices in f64, with an error bound for each element.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "tilework/gemm.hpp"
#include "verify/estimate.hpp"
#include "verify/reference.hpp"
#include "verify/sample.hpp"

namespace tilework::cli {

/// The most rows and columns in one call of `multiply_lines`. Their sums fit in the level 2 cache.
inline constexpr std::int64_t reference_tile = 64;

/// Some rows of A, or some columns of B.
struct Lines {
    std::int64_t count;
    std::int64_t k;
    /// Writes each line's element at one place along K.
    std::function<void(std::int64_t term, double* values)> gather;
    /// Of rows, optional: `gather` counts here each one's places that hold no term. Adding their zeros is
    /// exact.
    const std::int64_t* gaps = nullptr;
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

/// Only the options' precision and `fast_accumulation` count.
Summation summation_of(DType a, DType b, DType output, bool has_block_scales, const GemmOptions& options,
                       bool from_cpu);

/// Of the epilogue's steps.
Rounding working_rounding(DType input, DType output);

/// Each row times each column, in row-major order, with the error that the summation may add.
std::vector<Estimate> multiply_lines(const Lines& rows, const Lines& columns, const Summation& summation);

using Run = std::span<const std::int64_t>;

/// Gives the elements where these rows and columns meet, in row-major order.
using TileReference = std::function<std::vector<Expectation>(Run rows, Run columns)>;

/// Covers the grid on every core. No tile crosses a multiple of either period.
Reference reference_by_tiles(const SampleGrid& grid, std::int64_t row_period, std::int64_t column_period,
                             const TileReference& tile);

} // namespace tilework::cli
