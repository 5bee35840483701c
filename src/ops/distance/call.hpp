// A whole call for distances or neighbours, checked.
#pragma once

#include <cstddef>
#include <functional>

#include "ops/call.hpp"
#include "ops/distance/problem.hpp"

namespace tilework::detail {

/// Its problem's outputs may be empty.
struct DistanceCall final : Call {
    /// What `run_again` says of them.
    static constexpr std::string_view planned_options = "options, such as the metric";

    DistanceProblem problem;
    /// As in the options, for host tensors. Other calls have neither.
    std::size_t device_memory = 0;
    std::function<void(double)> progress = nullptr;

    [[nodiscard]] std::string_view operation() const override {
        return problem.indices ? "knn" : "pairwise_distance";
    }
    [[nodiscard]] Device memory() const override { return problem.memory; }
    [[nodiscard]] bool is_empty() const override {
        return problem.distances.rows == 0 || problem.distances.columns == 0;
    }
    [[nodiscard]] std::vector<std::int64_t> form() const override;
    [[nodiscard]] std::string summary() const override;
    [[nodiscard]] bool touches(const Footprint& footprint) const override;
    [[nodiscard]] std::vector<Offer> offers(const Request& request) const override;
    void run(const Choice& choice, Stream stream, void* workspace) const override;

    /// Whether the tensors are copied to the device. An emulator does as a GPU would if its memory is
    /// limited.
    [[nodiscard]] bool is_streamed(const Request& request) const;
    /// Whether the chosen kernel is a DistanceInParts, and not a DistanceKernel.
    [[nodiscard]] bool runs_in_parts(const Request& request) const;
};

/// These throw InvalidArgument or Unsupported for what no device could run.
DistanceCall check_pairwise_distance(const Tensor& x, const Tensor& y, const Tensor& d,
                                     const DistanceOptions& options);
DistanceCall check_knn(const Tensor& queries, const Tensor& data, const Tensor& distances,
                       const Tensor& indices, const DistanceOptions& options);

/// Exchanges x and y if the metric allows it and the output is column-major.
DistanceProblem oriented(DistanceProblem problem);

/// What the request's device or target has for the problem. Each makes a DistanceKernel.
std::vector<Offer> distance_offers(const Request& request, const DistanceProblem& problem);

/// Calls `visit` for each matrix of the problem.
template <class Problem, class Visit>
void for_each_distance_matrix(Problem& problem, Visit visit) {
    visit(problem.x);
    visit(problem.y);
    visit(problem.distances);
    if (problem.indices) {
        visit(*problem.indices);
    }
    if (problem.filter) {
        visit(problem.filter->values);
    }
}

} // namespace tilework::detail
