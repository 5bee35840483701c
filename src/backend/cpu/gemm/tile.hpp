// The blocked loops that compute one tile of D on one thread.
#pragma once

#include <cstddef>

#include "backend/cpu/gemm/consumer.hpp"
#include "backend/cpu/gemm/schedule.hpp"

namespace tilework::detail::cpu {

/// Multiplies the tile's part of the problem's factors and hands the sums to the consumer, in `layout.bytes`
/// of scratch. It allocates nothing and does not throw. A `map` needs a blocking that packs both factors.
void compute_tile(const Schedule& schedule, const GemmProblem& problem, const TileRange& range,
                  Consumer& consumer, std::byte* scratch, const FactorMap* map = nullptr);

} // namespace tilework::detail::cpu
