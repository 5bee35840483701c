// The reference for a search: every row's distance to a sample of the queries, in f64.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tilework/distance.hpp"
#include "verify/reference.hpp"
#include "verify/sample.hpp"

namespace tilework::cli {

class NeighbourReference {
public:
    /// The host matrices must outlive it. A filter must be a mask.
    NeighbourReference(const Tensor& queries, const Tensor& data, std::int64_t k, DistanceOptions options);

    /// Both have a row for each query and k columns.
    [[nodiscard]] Verdict judge(const Tensor& indices, const std::optional<Tensor>& distances) const;

private:
    struct Neighbour {
        std::int64_t index;
        Estimate distance;
    };

    [[nodiscard]] bool allows(std::int64_t query, std::int64_t row) const;
    void keep_nearest(std::vector<Neighbour>& candidates) const;
    /// Says what is wrong with each of a sampled query's neighbours, and adds what their distances should be.
    std::vector<std::string> faults_of(std::size_t sampled, const Tensor& indices,
                                       Reference& distances) const;

    Tensor queries_;
    Tensor data_;
    std::int64_t k_;
    DistanceOptions options_;
    Indices sample_;
    /// For each sampled query, nearest first.
    std::vector<std::vector<Neighbour>> nearest_;
};

} // namespace tilework::cli
