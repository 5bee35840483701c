// Cuts a problem into parts whose extents kernels can count in 32 bits.
#pragma once

#include "backend/gpu/gemm/mainloop.hpp"

namespace tilework::detail::gpu {

inline bool is_one_slab(const GemmProblem& problem) {
    return std::max({problem.a.rows, problem.b.columns, problem.k()}) <= max_slab_extent;
}

/// The part whose output starts at (row, column). Its reductions continue those of the parts before it.
GemmProblem slab_at(const GemmProblem& problem, std::int64_t row, std::int64_t column);

/// The part of K that starts at `k`.
GemmProblem slab_along_k(const GemmProblem& problem, std::int64_t k);

/// Calls `run` with each part of the problem whose output is no larger than a slab.
template <class Function>
void for_each_slab(const GemmProblem& problem, Function run) {
    if (problem.m() <= max_slab_extent && problem.n() <= max_slab_extent) {
        run(problem);
        return;
    }
    for (std::int64_t row = 0; row < problem.m(); row += slab_extent(problem.m())) {
        for (std::int64_t column = 0; column < problem.n(); column += slab_extent(problem.n())) {
            run(slab_at(problem, row, column));
        }
    }
}

} // namespace tilework::detail::gpu
