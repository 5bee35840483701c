// The blocked loops that compute one tile of D on one thread.
#pragma once

#include <cstddef>

#include "backend/cpu/epilogue.hpp"
#include "backend/cpu/schedule.hpp"

namespace tilework::detail::cpu {

/// Multiplies the tile's part of the problem's factors and hands the sums to the epilogue, in `layout.bytes`
/// of scratch. It allocates nothing and does not throw.
void compute_tile(const Schedule& schedule, const GemmProblem& problem, const TileRange& range,
                  const Epilogue& epilogue, std::byte* scratch);

} // namespace tilework::detail::cpu
