// Finds the nearest rows by trying all of them, and holds a search's result against that.
#include "verify/neighbour_reference.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "arrays/elements.hpp"
#include "terminal/format.hpp"
#include "terminal/progress.hpp"
#include "verify/distance_reference.hpp"

namespace tilework::cli {
namespace {

/// The most multiply-adds to spend, unless the fewest queries take more: some seconds of one core.
constexpr std::int64_t max_search_cost = std::int64_t{1} << 32U;
constexpr std::int64_t min_queries = 4;
constexpr std::int64_t max_queries = 1024;
/// So many distances are held at a time.
constexpr std::int64_t slab_distances = std::int64_t{1} << 20U;

/// Whether rounding in f64 could put either of the two first.
bool may_tie(const Estimate& first, const Estimate& second) {
    return (first.may_be_nan && second.may_be_nan) || (first.low <= second.high && second.low <= first.high);
}

double element_at(const Tensor& matrix, std::int64_t row, std::int64_t column) {
    return load(matrix, row * matrix.strides()[0] + column * matrix.strides()[1]);
}

} // namespace

NeighbourReference::NeighbourReference(const Tensor& queries, const Tensor& data, std::int64_t k,
                                       DistanceOptions options)
    : queries_(queries), data_(data), k_(k), options_(std::move(options)) {
    const std::int64_t m = queries.shape()[0];
    const std::int64_t n = data.shape()[0];
    const std::int64_t affordable =
        max_search_cost / cost_of_distance(options_.metric, data.shape()[1]) / std::max<std::int64_t>(n, 1);
    sample_ = sample_indices(m, std::min(m, std::clamp(affordable, min_queries, max_queries)));
    nearest_.resize(sample_.size());

    const std::int64_t slab = slab_distances / std::max<std::int64_t>(std::ssize(sample_), 1);
    Progress progress("computing the f64 reference", n);
    for (std::int64_t first = 0; first < n; first += slab) {
        Indices rows(static_cast<std::size_t>(std::min(slab, n - first)));
        std::iota(rows.begin(), rows.end(), first);
        const auto distances = estimate_distances(queries, sample_, data, rows, options_, DType::f64);
#pragma omp parallel for
        for (std::size_t sampled = 0; sampled < sample_.size(); ++sampled) {
            std::vector<Neighbour> candidates = nearest_[sampled];
            for (std::size_t place = 0; place < rows.size(); ++place) {
                if (allows(sample_[sampled], rows[place])) {
                    candidates.push_back({rows[place], distances[sampled * rows.size() + place]});
                }
            }
            keep_nearest(candidates);
            nearest_[sampled].assign(candidates.begin(), candidates.end());
        }
        progress.reach(rows.back());
    }
}

bool NeighbourReference::allows(std::int64_t query, std::int64_t row) const {
    if (!options_.filter) {
        return true;
    }
    const Tensor& mask = options_.filter->values;
    return (mask.rank() == 1 ? load(mask, row * mask.strides()[0]) : element_at(mask, query, row)) != 0;
}

void NeighbourReference::keep_nearest(std::vector<Neighbour>& candidates) const {
    const double sign = options_.metric == Metric::inner_product ? -1 : 1;
    const auto rank = [sign](const Neighbour& neighbour) {
        const double exact = neighbour.distance.exact;
        return std::tuple(std::isnan(exact), std::isnan(exact) ? 0 : sign * exact, neighbour.index);
    };
    const auto last = candidates.begin() + std::min(k_, std::ssize(candidates));
    std::ranges::partial_sort(candidates, last, {}, rank);
    candidates.erase(last, candidates.end());
}

std::vector<std::string> NeighbourReference::faults_of(std::size_t sampled, const Tensor& indices,
                                                       Reference& distances) const {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const std::int64_t query = sample_[sampled];
    const std::vector<Neighbour>& nearest = nearest_[sampled];
    std::vector<std::string> faults;
    std::unordered_set<std::int64_t> seen;
    for (std::int64_t place = 0; place < k_; ++place) {
        const auto found = static_cast<std::int64_t>(element_at(indices, query, place));
        const auto fault = [&](const std::string& what) {
            faults.push_back(text("neighbour ", place, " of query ", query, " is ", found, what));
        };
        Estimate distance =
            Estimate::exactly(options_.metric == Metric::inner_product ? -infinity : infinity);
        if (place >= std::ssize(nearest)) {
            if (found != -1) {
                fault(", but there are too few rows, so it must be -1");
            }
        } else if (const Neighbour& right = nearest[static_cast<std::size_t>(place)];
                   found < 0 || !allows(query, found) || !seen.insert(found).second) {
            fault(text(", which is missing, filtered out or repeated; it should be ", right.index));
        } else {
            distance = found == right.index ? right.distance
                                            : estimate_distances(queries_, {&query, 1}, data_, {&found, 1},
                                                                 options_, DType::f64)[0];
            if (!may_tie(distance, right.distance)) {
                fault(text(std::setprecision(12), " at ", distance.exact, "; it should be ", right.index,
                           " at ", right.distance.exact));
            }
        }
        distances.elements.push_back({query * k_ + place, distance});
    }
    return faults;
}

Verdict NeighbourReference::judge(const Tensor& indices, const std::optional<Tensor>& distances) const {
    const std::int64_t m = queries_.shape()[0];
    // All indices are looked at, since this costs little and finds those that were never written.
    for (std::int64_t position = 0; position < m * k_; ++position) {
        if (const double found = element_at(indices, position / k_, position % k_);
            found < -1 || found >= static_cast<double>(data_.shape()[0])) {
            return {.checked = position + 1,
                    .wrong = 1,
                    .summary = text("neighbour ", position % k_, " of query ", position / k_, " is ",
                                    fixed(found, 0), ", which is not a row of the data")};
        }
    }

    Reference expected{{},
                       text("the neighbours of ",
                            std::ssize(sample_) == m ? "all " : text("a sample of ", sample_.size(), " of "),
                            m, " queries")};
    Verdict verdict{.checked = std::ssize(sample_) * k_, .summary = text(expected.coverage, " against f64")};
    std::string first_fault;
    for (std::size_t sampled = 0; sampled < sample_.size(); ++sampled) {
        const std::vector<std::string> faults = faults_of(sampled, indices, expected);
        if (verdict.wrong == 0 && !faults.empty()) {
            first_fault = faults.front();
        }
        verdict.wrong += std::ssize(faults);
    }
    if (verdict.wrong > 0) {
        verdict.summary = text(verdict.wrong, " wrong among ", expected.coverage, " (", first_fault, ")");
    } else if (distances) {
        for (Expectation& element : expected.elements) {
            element.estimate = element.estimate.stored_as(distances->dtype());
        }
        return cli::judge(*distances, expected);
    }
    return verdict;
}

} // namespace tilework::cli
