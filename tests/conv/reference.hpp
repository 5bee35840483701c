// A convolution and its gradients in f64, term by term from the definition.
#pragma once

#include <span>
#include <vector>

#include "conv/recipe.hpp"

namespace tilework::test {

struct Sums {
    std::vector<double> values;
    /// Of the terms' absolute values.
    std::vector<double> magnitudes;
    /// No sum has more.
    std::int64_t terms = 0;
};

/// Inputs and sums are numbered as in GuardedTensor.
Sums reference_sums(const Recipe& recipe, std::span<const double> first, std::span<const double> second);

} // namespace tilework::test
