// Lets two right searches order equally near neighbours differently, as their last bits of f64 may.
#pragma once

#include "ops/distance/problem.hpp"

namespace tilework::detail {

/// `reference` is a search in host memory that has run. `found` is laid out as its indices. Each that
/// differs, but names a row which is just as near, is replaced with the reference's, unless its query names a
/// row twice.
void excuse_ties(const DistanceProblem& reference, const Matrix& found);

} // namespace tilework::detail
