// The reference for distances. It shares no arithmetic with the library's kernels.
#pragma once

#include <span>
#include <vector>

#include "tilework/distance.hpp"
#include "verify/reference.hpp"

namespace tilework::cli {

/// The distances from some rows of x to some rows of y in row-major order, each with the range that a
/// computation in `real`, f32 or f64, may give. It runs on every core.
std::vector<Estimate> estimate_distances(const Tensor& x, std::span<const std::int64_t> rows, const Tensor& y,
                                         std::span<const std::int64_t> columns,
                                         const DistanceOptions& options, DType real);

/// What one such distance costs, counted in multiply-adds.
std::int64_t cost_of_distance(Metric metric, std::int64_t k);

/// Takes host matrices with rows of one length. Covers every distance, or a sample of a huge matrix.
Reference distance_reference(const Tensor& x, const Tensor& y, const DistanceOptions& options);

} // namespace tilework::cli
