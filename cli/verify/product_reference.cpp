// Multiplies matrices in f64, with an error bound for each element.
#include "verify/product_reference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace tilework::cli {
namespace {

/// Terms between two looks at the running sum.
constexpr std::int64_t depth = 32;
/// Columns summed side by side, in registers.
constexpr std::int64_t strip = 8;
static_assert(reference_tile % strip == 0);

/// Hopper aligns the 32 terms of an FP8 instruction and the running sum to the largest of them, and keeps 13
/// bits after that one's first.
constexpr double narrow_step_error = (depth + 1) * 0x1p-13;

/// `depth` elements along K of each line, padded with zeros.
using Panel = std::array<std::array<double, reference_tile>, depth>;

struct Sums {
    double value = 0;
    /// The sum of the terms' magnitudes.
    double magnitude = 0;
    /// The largest magnitude that the running sum reached.
    double peak = 0;
    /// The sum since it was last promoted to f32.
    double narrow = 0;
    /// The sum, over the steps, of the magnitude that each was aligned to.
    double alignments = 0;
};

void gather(const Lines& lines, std::int64_t start, Panel& panel) {
    for (std::int64_t step = 0; step < depth; ++step) {
        const std::int64_t term = start + step;
        for (std::size_t line = 0; line < lines.starts.size(); ++line) {
            panel[step][line] = term < lines.factor.k() ? lines.factor.term(lines.starts[line], term) : 0;
        }
    }
}

void accumulate_strip(const Panel& a, std::int64_t row, const Panel& b, std::int64_t column, Sums* sums) {
    std::array<double, strip> values{};
    std::array<double, strip> magnitudes{};
    for (std::int64_t step = 0; step < depth; ++step) {
#pragma omp simd
        for (std::int64_t lane = 0; lane < strip; ++lane) {
            const double term = a[step][row] * b[step][column + lane];
            values[lane] += term;
            magnitudes[lane] += std::abs(term);
        }
    }
    for (std::int64_t lane = 0; lane < strip; ++lane) {
        sums[lane].value += values[lane];
        sums[lane].magnitude += magnitudes[lane];
        sums[lane].peak = std::max(sums[lane].peak, std::abs(sums[lane].value));
    }
}

/// Follows one step of sums that are kept narrow. `promoted` says that they start again from 0.
void align_strip(const Panel& a, std::int64_t row, const Panel& b, std::int64_t column, bool promoted,
                 Sums* sums) {
    std::array<double, strip> values{};
    std::array<double, strip> largest{};
    for (std::int64_t step = 0; step < depth; ++step) {
#pragma omp simd
        for (std::int64_t lane = 0; lane < strip; ++lane) {
            const double term = a[step][row] * b[step][column + lane];
            values[lane] += term;
            largest[lane] = largest[lane] > std::abs(term) ? largest[lane] : std::abs(term);
        }
    }
    for (std::int64_t lane = 0; lane < strip; ++lane) {
        const double before = promoted ? 0 : sums[lane].narrow;
        sums[lane].narrow = before + values[lane];
        sums[lane].alignments += std::max({largest[lane], std::abs(before), std::abs(sums[lane].narrow)});
    }
}

/// The textbook bound, K roundoffs of the terms' magnitude, would pass almost anything at K = 65536.
/// But an addition errs only in proportion to its own result. Matrix cores truncate, which costs two
/// roundoffs, so K additions lose at most 2K roundoffs of the peak. The second term covers the products'
/// rounding, and sums taken in another order, whose errors grow as √K.
Estimate bounded(const Sums& sums, std::int64_t k, const Summation& summation) {
    const Rounding& rounding = summation.rounding;
    if (summation.is_integer) {
        return Estimate::given(static_cast<std::int32_t>(static_cast<std::int64_t>(sums.value)), rounding);
    }
    if (!std::isfinite(sums.value)) {
        return Estimate::exactly(sums.value);
    }
    if (sums.magnitude > rounding.largest) {
        // Some order of these terms overflows.
        constexpr double infinity = std::numeric_limits<double>::infinity();
        return {sums.value, -infinity, infinity, true};
    }
    const auto terms = static_cast<double>(k);
    const double error = 2 * terms * rounding.roundoff * sums.peak +
                         4 * std::sqrt(terms) * rounding.roundoff * sums.magnitude +
                         terms * rounding.underflow + summation.product_error * sums.magnitude +
                         narrow_step_error * sums.alignments;
    return {sums.value, sums.value - error, sums.value + error, false};
}

} // namespace

std::vector<Estimate> multiply_lines(const Lines& rows, const Lines& columns, const Summation& summation) {
    const std::int64_t height = std::ssize(rows.starts);
    const std::int64_t width = std::ssize(columns.starts);
    const std::int64_t k = rows.factor.k();
    std::vector<std::array<Sums, reference_tile>> sums(rows.starts.size());
    Panel a{};
    Panel b{};
    for (std::int64_t start = 0; start < k; start += depth) {
        gather(rows, start, a);
        gather(columns, start, b);
        for (std::int64_t row = 0; row < height; ++row) {
            for (std::int64_t column = 0; column < width; column += strip) {
                accumulate_strip(a, row, b, column, &sums[row][column]);
                if (summation.narrow_terms > 0) {
                    align_strip(a, row, b, column, start % summation.narrow_terms == 0, &sums[row][column]);
                }
            }
        }
    }

    std::vector<Estimate> estimates;
    estimates.reserve(rows.starts.size() * columns.starts.size());
    for (const auto& row : sums) {
        for (std::int64_t column = 0; column < width; ++column) {
            estimates.push_back(bounded(row[column], k, summation));
        }
    }
    return estimates;
}

} // namespace tilework::cli
