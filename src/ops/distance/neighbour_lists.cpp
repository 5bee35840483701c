// Keeps neighbours in the order that one search of all the data gives them.
#include "ops/distance/neighbour_lists.hpp"

#include <algorithm>
#include <limits>

#include "tilework/kernel/metric/neighbour.hpp"

namespace tilework::detail {
namespace {

template <class Element>
Element& element(const Matrix& matrix, std::int64_t row, std::int64_t column) {
    return static_cast<Element*>(matrix.data)[row * matrix.row_stride + column * matrix.column_stride];
}

} // namespace

NeighbourLists::NeighbourLists(const DistanceProblem& whole)
    : distances_(whole.distances), indices_(whole.indices.value_or(Matrix{})),
      largest_first_(whole.formula().is_similarity()) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    lists_.assign(static_cast<std::size_t>(whole.m() * whole.neighbours()),
                  {largest_first_ ? -infinity : infinity, -1});
}

void NeighbourLists::lend_outputs(DistanceProblem& part) {
    found_distances_.resize(static_cast<std::size_t>(part.m() * part.neighbours()));
    found_indices_.resize(found_distances_.size());
    part.distances.data = found_distances_.data();
    if (part.indices) {
        part.indices->data = found_indices_.data();
    }
}

void NeighbourLists::merge(std::int64_t row, std::int64_t column) {
    using Rank = kernel::Neighbour<double>;
    const auto rank = [&](const Entry& entry) {
        return entry.index < 0 ? Rank::none()
                               : Rank::of(largest_first_ ? -entry.distance : entry.distance,
                                          static_cast<Rank::Bits>(entry.index));
    };
    const auto k = static_cast<std::size_t>(indices_.columns);
    std::vector<Entry> merged(k);
    Entry* list = lists_.data() + row * indices_.columns;
    for (std::size_t first = 0; first < found_indices_.size(); first += k, list += k) {
        const Entry* known = list;
        std::size_t next = first;
        for (Entry& entry : merged) {
            const Entry found{found_distances_[next], found_indices_[next] + column};
            const bool is_nearer = found_indices_[next] >= 0 && rank(found) < rank(*known);
            entry = is_nearer ? found : *known++;
            next += is_nearer ? 1 : 0;
        }
        std::ranges::copy(merged, list);
    }
}

void NeighbourLists::write() const {
    const Entry* entry = lists_.data();
    for (std::int64_t row = 0; row < indices_.rows; ++row) {
        for (std::int64_t column = 0; column < indices_.columns; ++column, ++entry) {
            element<std::int64_t>(indices_, row, column) = entry->index;
            if (distances_.dtype == DType::f64) {
                element<double>(distances_, row, column) = entry->distance;
            } else {
                element<float>(distances_, row, column) = static_cast<float>(entry->distance);
            }
        }
    }
}

} // namespace tilework::detail
