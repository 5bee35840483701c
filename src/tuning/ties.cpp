// Measures each disputed pair by a search of its own, which also heeds the filter.
#include "tuning/ties.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/elements.hpp"
#include "ops/distance/call.hpp"
#include "ops/planner.hpp"

namespace tilework::detail {
namespace {

double distance_of(const DistanceProblem& search, std::int64_t query, std::int64_t row) {
    double distance = 0;
    std::int64_t index = 0;
    DistanceProblem pair = part_of(search, query, row, 1, 1);
    pair.distances = {&distance, DType::f64, 1, 1};
    pair.indices = {&index, DType::i64, 1, 1};
    const Request request{"knn", {}, {}, "", ""};
    const auto kernel = best_offer(distance_offers(request, pair), request).make();
    static_cast<const DistanceKernel&>(*kernel).run(pair, nullptr, nullptr);
    return index == 0 ? distance : NAN;
}

std::int64_t offset_of(const Matrix& matrix, std::int64_t row, std::int64_t column) {
    return row * matrix.row_stride + column * matrix.column_stride;
}

/// The -1 of an empty place is no row.
bool names_a_row_twice(const Matrix& indices, std::int64_t query) {
    std::vector<std::int64_t> rows(indices.columns);
    for (std::int64_t place = 0; place < indices.columns; ++place) {
        rows[place] = static_cast<const std::int64_t*>(indices.data)[offset_of(indices, query, place)];
    }
    std::erase(rows, -1);
    std::ranges::sort(rows);
    return std::ranges::adjacent_find(rows) != rows.end();
}

} // namespace

void excuse_ties(const DistanceProblem& reference, const Matrix& found) {
    const auto* expected = static_cast<const std::int64_t*>(reference.indices.value_or(found).data);
    auto* indices = static_cast<std::int64_t*>(found.data);
    const Tensor distances(reference.distances.data, reference.distances.dtype, {});
    for (std::int64_t query = 0; query < found.rows; ++query) {
        if (names_a_row_twice(found, query)) {
            return;
        }
        for (std::int64_t place = 0; place < found.columns; ++place) {
            const std::int64_t offset = offset_of(found, query, place);
            const std::int64_t row = indices[offset];
            if (row == expected[offset]) {
                continue;
            }
            const double wanted = load(distances, offset_of(reference.distances, query, place));
            // The reference has been rounded to f32, and an angle of 0 comes out as a few roundings of f64.
            const double bound = 0x1p-23 * std::abs(wanted) + 0x1p-40;
            const bool is_tie = row >= 0 && row < reference.n() && std::isfinite(wanted) &&
                                std::abs(distance_of(reference, query, row) - wanted) <= bound;
            if (!is_tie) {
                return;
            }
            indices[offset] = expected[offset];
        }
    }
}

} // namespace tilework::detail
