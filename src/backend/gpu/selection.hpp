// The host's side of the top-k sink: its shape, and the runs of tiles that it needs.
#pragma once

#include <string>

#include "backend/gpu/mainloop.hpp"
#include "tilework/kernel/schedule/run_order.hpp"

namespace tilework::detail::gpu {

/// The least of the few capacities that kernels are compiled for which holds lists of `count`.
int list_capacity(int count);

/// As the kernel headers spell the sink.
std::string nearest_type(DType real, const kernel::NearestShape& shape);

kernel::RunOrder run_order(const Mainloop& loop, const Tiling& tiling, const GemmProblem& problem);

/// What the busiest multiprocessor does under that order; zeros without the sink.
struct RunLoad {
    double tiles;
    /// For the pieces that have a key to admit.
    double admission_seconds;
};

RunLoad run_load(const Gpu& gpu, const Mainloop& loop, const GemmProblem& problem);

} // namespace tilework::detail::gpu
