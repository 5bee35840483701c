// The entry points of distances and neighbours: tensors → problem → plan → launch.
#include "tilework/distance.hpp"

#include "ops/distance/call.hpp"
#include "ops/planner.hpp"

namespace tilework {

using detail::check_knn;
using detail::check_pairwise_distance;
using detail::DistanceCall;

DType distance_dtype(DType rows) {
    return rows == DType::f64 ? DType::f64 : DType::f32;
}

void pairwise_distance(const Tensor& x, const Tensor& y, const Tensor& d, const DistanceOptions& options) {
    detail::plan_and_run(check_pairwise_distance(x, y, d, options), options);
}

Plan plan_pairwise_distance(const Tensor& x, const Tensor& y, const Tensor& d,
                            const DistanceOptions& options) {
    return detail::make_plan(std::make_unique<DistanceCall>(check_pairwise_distance(x, y, d, options)),
                             options);
}

void knn(const Tensor& queries, const Tensor& data, const Tensor& distances, const Tensor& indices,
         const DistanceOptions& options) {
    detail::plan_and_run(check_knn(queries, data, distances, indices, options), options);
}

Plan plan_knn(const Tensor& queries, const Tensor& data, const Tensor& distances, const Tensor& indices,
              const DistanceOptions& options) {
    return detail::make_plan(
        std::make_unique<DistanceCall>(check_knn(queries, data, distances, indices, options)), options);
}

void pairwise_distance(const Plan& plan, const Tensor& x, const Tensor& y, const Tensor& d,
                       const DistanceOptions& options) {
    detail::run_again(plan, check_pairwise_distance(x, y, d, options), options,
                      DistanceCall::planned_options);
}

void knn(const Plan& plan, const Tensor& queries, const Tensor& data, const Tensor& distances,
         const Tensor& indices, const DistanceOptions& options) {
    detail::run_again(plan, check_knn(queries, data, distances, indices, options), options,
                      DistanceCall::planned_options);
}

} // namespace tilework
