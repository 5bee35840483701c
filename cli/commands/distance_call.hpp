// A call for distances or neighbours.
#pragma once

#include <optional>

#include "tilework/distance.hpp"

namespace tilework::cli {

struct DistanceCall {
    Tensor x;
    Tensor y;
    Tensor distances;
    /// With them, it is a search.
    std::optional<Tensor> indices;
    DistanceOptions options;

    [[nodiscard]] Plan plan() const {
        return indices ? plan_knn(x, y, distances, *indices, options)
                       : plan_pairwise_distance(x, y, distances, options);
    }
};

} // namespace tilework::cli
