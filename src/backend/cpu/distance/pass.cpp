// Each tile measures its own rows, so no memory grows with M or N and no thread waits for another.
#include "backend/cpu/distance/pass.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/cpu/distance/exact.hpp"
#include "backend/cpu/gemm/tile.hpp"

namespace tilework::detail::cpu {
namespace {

using kernel::round_up;

constexpr int arrays_per_side = 4;

/// Whether products of rows with this squared norm neither overflow nor, if that matters, lose bits to
/// underflow.
template <class Real>
bool is_in_range(double squares, bool may_underflow) {
    using Limits = std::numeric_limits<Real>;
    return squares < Limits::max() / 8 && (may_underflow || squares > Limits::min() / Limits::epsilon());
}

} // namespace

std::int64_t highest_tile(const Recipe& recipe, const DistanceProblem& problem, std::int64_t columns) {
    const Blocking& blocking = recipe.blocking;
    const Multiplier& multiplier = *blocking.multiplier;
    const std::int64_t row_words =
        std::max(problem.k() > blocking.depth ? columns : 0, multiplier.words(blocking.depth));
    return round_up<std::int64_t>(most_buffer_bytes / multiplier.word_bytes / row_words,
                                  multiplier.packed.rows);
}

Pass::Pass(const Recipe& recipe, const DistanceProblem& problem, Extent largest)
    : recipe(recipe), problem(problem), product(as_product(problem)),
      estimator(make_estimator(recipe, problem)),
      schedule(make_schedule(
          recipe.blocking, product,
          Split{std::min(largest.rows, highest_tile(recipe, problem, largest.columns)), largest.columns})),
      // A vector may start at the last row.
      array_bytes(round_up<std::int64_t>(bytes_of(recipe.real(), std::max(largest.rows, largest.columns)),
                                         cache_line_bytes) +
                  cache_line_bytes),
      scratch_bytes(round_up(schedule.layout.bytes + array_bytes * 2 * arrays_per_side, page_bytes)) {}

PassWorker::PassWorker(const Pass& pass, std::byte* scratch)
    : pass_(&pass), scratch_(scratch), real_bytes_(bytes_of(pass.recipe.real(), 1)), x_(side_at(0)),
      y_(side_at(arrays_per_side)) {}

PassWorker::Side PassWorker::side_at(int first_array) const {
    const auto array = [&](int index) {
        return scratch_ + pass_->schedule.layout.bytes + (first_array + index) * pass_->array_bytes;
    };
    return {{}, array(0), array(1), array(2), array(3)};
}

void PassWorker::compute(Range rows, Range columns, Consumer& consumer) {
    take(pass_->problem.x, rows, x_);
    take(pass_->problem.y, columns, y_);
    const std::int64_t height = pass_->schedule.split.tile_rows;
    for (std::int64_t row = rows.begin; row < rows.end; row += height) {
        const TileRange range{{0, row, columns.begin},
                              {std::min(height, rows.end - row), columns.size()},
                              {0, pass_->problem.k()}};
        compute_tile(pass_->schedule, pass_->product, range, consumer, scratch_,
                     pass_->recipe.map == kernel::RowMap::none ? nullptr : this);
    }
}

void PassWorker::take(const Matrix& rows, Range range, Side& side) const {
    const bool known = range.begin >= side.range.begin && range.end <= side.range.end;
    if (known) {
        return;
    }
    side.range = range;
    if (!pass_->recipe.measures_rows()) {
        return;
    }
    const Matrix part = block(rows, range.begin, 0, range.size(), rows.columns);
    const bool wide = pass_->recipe.real() == DType::f64;
    if (pass_->recipe.map == kernel::RowMap::none) {
        wide ? find_measures<double>(part, side) : find_measures<float>(part, side);
    } else {
        wide ? find_transforms<double>(part, side) : find_transforms<float>(part, side);
    }
}

/// A row out of range gets NaN, and so do its keys.
template <class Real>
void PassWorker::find_measures(const Matrix& rows, const Side& side) const {
    constexpr std::int64_t at_once = 256;
    constexpr Real nan = std::numeric_limits<Real>::quiet_NaN();
    const KeyForm form = pass_->recipe.form;
    const double underflow = pass_->estimator.absolute_error;
    const auto depth = static_cast<double>(rows.columns);
    for (std::int64_t first = 0; first < rows.rows; first += at_once) {
        const Matrix part = block(rows, first, 0, at_once, rows.columns);
        double squares[at_once];
        pass_->recipe.totals().sum_squares(part, squares);
        Real* const measures = reinterpret_cast<Real*>(side.measures) + first;
        for (std::int64_t row = 0; row < part.rows; ++row) {
            const double sum = squares[row];
            if (form == KeyForm::whole_squares) {
                reinterpret_cast<std::int32_t*>(measures)[row] = static_cast<std::int32_t>(sum);
            } else if (form == KeyForm::squares) {
                measures[row] = is_in_range<Real>(sum, true) ? static_cast<Real>(sum) : nan;
            } else if (form == KeyForm::product) {
                measures[row] =
                    is_in_range<Real>(sum, true) ? std::sqrt(static_cast<Real>(sum + underflow)) : nan;
            } else {
                const bool usable = is_in_range<Real>(sum, true) && is_in_range<Real>(sum / depth, false);
                measures[row] = usable ? 1 / std::sqrt(static_cast<Real>(sum)) : nan;
            }
        }
    }
}

template <class Real>
void PassWorker::find_transforms(const Matrix& rows, const Side& side) const {
    for (std::int64_t row = 0; row < rows.rows; ++row) {
        const auto [mean, rest, scale] =
            find_transform(*pass_->recipe.routines, pass_->recipe.map, rows, row);
        const auto set = [&](std::byte* array, double value) {
            reinterpret_cast<Real*>(array)[row] = static_cast<Real>(value);
        };
        set(side.mean, mean);
        set(side.rest_of_mean, (mean - static_cast<Real>(mean)) + rest);
        set(side.scale, scale);
        // Only angles read it, and their rows have length 1 once they are mapped.
        set(side.measures,
            is_in_range<Real>(scale * scale, false) ? 1 : std::numeric_limits<double>::quiet_NaN());
    }
}

void PassWorker::apply(Part part, const Matrix& packed, std::int64_t first) const {
    const Side& side = part == Part::rows_of_a ? x_ : y_;
    const std::int64_t offset = (first - side.range.begin) * real_bytes_;
    pass_->recipe.totals().map(pass_->recipe.map, packed,
                               {side.mean + offset, side.rest_of_mean + offset, side.scale + offset},
                               part == Part::panel_of_b);
}

} // namespace tilework::detail::cpu
