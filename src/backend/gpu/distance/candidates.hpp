// The kernels that a GPU offers for distances and for neighbours.
#pragma once

#include <vector>

#include "backend/backend.hpp"
#include "backend/gpu/distance/method.hpp"
#include "backend/gpu/gemm/mainloop.hpp"

namespace tilework::detail::gpu {

std::vector<DistanceCandidate> distance_candidates(const Gpu& gpu, const DistanceProblem& problem);

/// A mainloop for a method's GEMM, which was planned on the problem's `largest` part.
struct ProductPlan {
    Method method;
    DistanceProblem largest;
    GemmProblem product;
    std::shared_ptr<const Mainloop> loop = nullptr;
};

// The two operators. Each first says which GEMM it would run, and is then made for one of its mainloops.

ProductPlan plan_pairwise(const DistanceProblem& problem, const Method& method);
std::shared_ptr<const DistanceKernel> make_pairwise(const Gpu& gpu, const ProductPlan& plan);

ProductPlan plan_search(const DistanceProblem& problem, const Method& method);
std::shared_ptr<const DistanceKernel> make_search(const Gpu& gpu, const DistanceProblem& problem,
                                                  const ProductPlan& plan);

/// A search that computes every distance directly, for `down` queries at a time.
std::shared_ptr<const DistanceKernel> make_scan(const Gpu& gpu, const DistanceProblem& problem, int down);

} // namespace tilework::detail::gpu
