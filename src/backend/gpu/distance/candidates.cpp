// Lists the GEMM's kernels for the product form and for the direct form, and the scans.
#include "backend/gpu/distance/candidates.hpp"

#include <algorithm>

#include "backend/gpu/distance/row_pass.hpp"
#include "backend/gpu/gemm/candidates.hpp"
#include "backend/gpu/instructions.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

/// With more queries than this, a scan runs only if it is asked for.
constexpr std::int64_t most_scanned_queries = 16;

void add_products(const Gpu& gpu, const DistanceProblem& problem, bool direct,
                  std::vector<DistanceCandidate>& candidates) {
    const Method method(*gpu.target, problem, direct);
    const auto plan = std::make_shared<const ProductPlan>(problem.indices ? plan_search(problem, method)
                                                                          : plan_pairwise(problem, method));
    const DistanceProblem& largest = plan->largest;
    const auto parts = static_cast<double>(kernel::divide_up(problem.m(), largest.m())) *
                       static_cast<double>(kernel::divide_up(problem.n(), largest.n()));
    const int further_launches =
        (problem.indices ? 2 : 0) + (method.is_checked ? (problem.indices ? 3 : 1) : 0);
    for (MainloopCandidate& loop : mainloop_candidates(gpu, plan->product, parts == 1)) {
        candidates.push_back(
            {.name = (direct ? "direct_" : "") + loop.name,
             .refusal = std::move(loop.refusal),
             .second_choice = loop.second_choice || (direct && method.formula.has_product_form()),
             .seconds = parts * (loop.seconds + row_pass_seconds(gpu, method, largest)) +
                        further_launches * launch_seconds,
             .make = [gpu, &problem, plan, make_loop = std::move(loop.make)] {
                 ProductPlan chosen = *plan;
                 chosen.loop = make_loop();
                 return problem.indices ? make_search(gpu, problem, chosen) : make_pairwise(gpu, chosen);
             }});
    }
}

double scan_seconds(const Gpu& gpu, const DistanceProblem& problem, int down) {
    constexpr double clocks_per_second = 1.7e9;
    // For loading, widening and joining the lanes' totals.
    constexpr double further_instructions = 1.5;
    const kernel::Formula formula = problem.formula();
    const auto bands = static_cast<double>(kernel::divide_up<std::int64_t>(problem.m(), down));
    const double elements = bands * static_cast<double>(problem.n()) * static_cast<double>(problem.k());
    const double instructions =
        kernel::instructions_of(formula.pairing) + further_instructions + (formula.is_angular() ? 2 : 0);
    const double rate = products_per_clock(kernel::Instruction::fma, size_in_bytes(problem.real())) *
                        gpu.processors * clocks_per_second;
    return 3 * launch_seconds +
           std::max(elements * down * instructions / rate,
                    elements * size_in_bytes(problem.x.dtype) / gpu.memory_bytes_per_second);
}

} // namespace

std::vector<DistanceCandidate> distance_candidates(const Gpu& gpu, const DistanceProblem& problem) {
    // tf32x3 makes K three times as long, and a sort's room is up to four times the neighbours.
    if (std::max(problem.k(), problem.neighbours()) > max_slab_extent / 4) {
        return {{.name = "fragment",
                 .refusal = "GPU kernels count in 32 bits, so neither a row's length nor k may pass 2^28"}};
    }
    std::vector<DistanceCandidate> candidates;
    const kernel::Formula formula = problem.formula();
    if (problem.n() > 0 && formula.has_product_form()) {
        add_products(gpu, problem, false, candidates);
    }
    // Differences of unit rows would break a search's ties, and make nothing of an empty row's NaN.
    const bool needs_product = formula.is_angular() && (problem.indices || problem.k() == 0);
    if (problem.n() > 0 && formula.pairing != kernel::Pairing::product && !needs_product) {
        add_products(gpu, problem, true, candidates);
    }
    for (const int down : {1, kernel::row_lanes}) {
        if (problem.indices) {
            candidates.push_back({.name = text("scan_", down),
                                  .second_choice = problem.m() > most_scanned_queries,
                                  .seconds = scan_seconds(gpu, problem, down),
                                  .make = [gpu, &problem, down] { return make_scan(gpu, problem, down); }});
        }
    }
    return candidates;
}

} // namespace tilework::detail::gpu
