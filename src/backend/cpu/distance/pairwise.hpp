// All distances between two sets of rows.
#pragma once

#include "backend/cpu/distance/recipe.hpp"

namespace tilework::detail::cpu {

/// Throws only if there is no memory for scratch, and then before the output is touched.
void run_pairwise(const Recipes& recipes, const DistanceProblem& problem);

} // namespace tilework::detail::cpu
