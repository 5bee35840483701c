// Multiplies matrices in f64, with an error bound for each element.
#include "verify/product_reference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "arrays/elements.hpp"
#include "terminal/progress.hpp"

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
        if (start + step < lines.k) {
            lines.gather(start + step, panel[step].data());
        } else {
            panel[step].fill(0);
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

/// Cuts the indices into runs that fit a tile and stay within a multiple of `period`.
std::vector<Run> cut_into_runs(const Indices& indices, std::int64_t period) {
    std::vector<Run> runs;
    for (auto first = indices.begin(); first != indices.end(); first += std::ssize(runs.back())) {
        const auto last = first + std::min(reference_tile, indices.end() - first);
        runs.emplace_back(first, std::find_if(first, last, [&](std::int64_t index) {
                              return index / period != *first / period;
                          }));
    }
    return runs;
}

} // namespace

Summation summation_of(DType a, DType b, DType output, bool has_block_scales, const GemmOptions& options,
                       bool from_cpu) {
    constexpr std::int64_t promotion_terms = 128;
    Summation summation{.rounding = rounding_of(a == DType::f64 ? a : DType::f32),
                        .is_integer = is_integer(a) && is_integer(b) && !has_block_scales};
    if (summation.is_integer) {
        summation.rounding = working_rounding(a, output);
    }
    if (a == DType::f32 && options.precision != Precision::f32) {
        // TF32 may cut each input to 11 bits. Three products of such parts keep twice as many, less one.
        summation.product_error = options.precision == Precision::tf32 ? 2 * 0x1p-10 : 4 * 0x1p-20;
    }
    if (!from_cpu && !is_wide_float(a) && !is_wide_float(b) && !is_integer(a)) {
        summation.narrow_terms =
            options.fast_accumulation ? std::numeric_limits<std::int64_t>::max() : promotion_terms;
    }
    return summation;
}

Rounding working_rounding(DType input, DType output) {
    const bool is_wide = input == DType::f64 || output == DType::f64 || output == DType::i32;
    return rounding_of(is_wide ? DType::f64 : DType::f32);
}

std::vector<Estimate> multiply_lines(const Lines& rows, const Lines& columns, const Summation& summation) {
    const std::int64_t height = rows.count;
    const std::int64_t width = columns.count;
    const std::int64_t k = rows.k;
    std::vector<std::array<Sums, reference_tile>> sums(static_cast<std::size_t>(height));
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
    estimates.reserve(static_cast<std::size_t>(height * width));
    for (std::int64_t row = 0; row < height; ++row) {
        const std::int64_t terms = k - (rows.gaps == nullptr ? 0 : rows.gaps[row]);
        for (std::int64_t column = 0; column < width; ++column) {
            estimates.push_back(bounded(sums[row][column], terms, summation));
        }
    }
    return estimates;
}

Reference reference_by_tiles(const SampleGrid& grid, std::int64_t row_period, std::int64_t column_period,
                             const TileReference& tile) {
    const std::vector<Run> row_runs = cut_into_runs(grid.rows, row_period);
    const std::vector<Run> column_runs = cut_into_runs(grid.columns, column_period);
    const std::size_t tiles = row_runs.size() * column_runs.size();

    Reference reference{std::vector<Expectation>(grid.rows.size() * grid.columns.size()), grid.coverage};
    Progress progress("computing the f64 reference", static_cast<std::int64_t>(tiles));
#pragma omp parallel for schedule(dynamic)
    for (std::size_t index = 0; index < tiles; ++index) {
        const Run rows = row_runs[index / column_runs.size()];
        const Run columns = column_runs[index % column_runs.size()];
        const std::vector<Expectation> results = tile(rows, columns);
        auto slot = reference.elements.begin() + (rows.data() - grid.rows.data()) * std::ssize(grid.columns) +
                    (columns.data() - grid.columns.data());
        for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
            std::copy_n(results.begin() + row * std::ssize(columns), columns.size(),
                        slot + row * std::ssize(grid.columns));
        }
        progress.advance();
    }
    return reference;
}

} // namespace tilework::cli
