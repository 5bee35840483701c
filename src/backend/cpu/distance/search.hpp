// The nearest rows for each query.
#pragma once

#include "backend/cpu/distance/recipe.hpp"

namespace tilework::detail::cpu {

/// Heaps count their slots in an int.
inline constexpr std::int64_t most_neighbours = std::int64_t{1} << 29;

/// Throws only if there is no memory for scratch, and then before the outputs are touched.
void run_search(const Recipes& recipes, const DistanceProblem& problem);

} // namespace tilework::detail::cpu
