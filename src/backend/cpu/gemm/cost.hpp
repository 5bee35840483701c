// The cost model, which ranks the CPU's kernels and shares a product out among threads.
#pragma once

#include <cstdint>

#include "backend/cpu/gemm/blocking.hpp"

namespace tilework::detail::cpu {

inline constexpr double cycles_per_second = 3e9;

/// At least one.
std::int64_t threads_worth_waking(double cycles, int most_threads);

/// The time on one thread, so that the choice of kernel does not depend on the number of threads.
double estimate_seconds(const Blocking& blocking, const Workload& workload);

/// A grid of tiles of the product. One thread computes a tile over a whole slice of K.
struct Split {
    std::int64_t tile_rows = 0;
    std::int64_t tile_columns = 0;
    /// Small tiles are handed out several at a time.
    std::int64_t tiles_per_task = 1;
    int threads = 1;
};

/// The grid whose last thread is expected to finish first.
Split choose_split(const Blocking& blocking, const Workload& workload, int most_threads);

} // namespace tilework::detail::cpu
