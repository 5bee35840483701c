// The host's side of the top-k sink: its shape and its cost.
#pragma once

#include <string>

#include "backend/gpu/gemm/mainloop.hpp"

namespace tilework::detail::gpu {

/// The least of the few capacities that kernels are compiled for which holds lists of `count`.
int list_capacity(int count);

/// As the kernel headers spell the sink.
std::string nearest_type(DType real, const kernel::NearestShape& shape);

/// What the busiest multiprocessor does under `run_order`; zeros without the sink.
struct RunLoad {
    double tiles;
    /// For the pieces that have a key to admit.
    double admission_seconds;
};

RunLoad run_load(const Gpu& gpu, const Mainloop& loop, const GemmProblem& problem);

} // namespace tilework::detail::gpu
