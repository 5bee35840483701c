// Merges the neighbours that searches find in parts of the data.
#pragma once

#include <cstdint>
#include <vector>

#include "ops/distance/problem.hpp"

namespace tilework::detail {

/// The nearest so far for every query of a search in host memory.
class NeighbourLists {
public:
    explicit NeighbourLists(const DistanceProblem& whole);

    /// Gives a part, whose outputs are dense and f64, the memory for them.
    void lend_outputs(DistanceProblem& part);

    /// Takes in what that part has found. It starts at this query and this row of the data.
    void merge(std::int64_t row, std::int64_t column);

    /// To the outputs of the whole.
    void write() const;

private:
    struct Entry {
        double distance;
        std::int64_t index;
    };

    Matrix distances_;
    Matrix indices_;
    bool largest_first_;
    std::vector<Entry> lists_;
    std::vector<double> found_distances_;
    std::vector<std::int64_t> found_indices_;
};

} // namespace tilework::detail
