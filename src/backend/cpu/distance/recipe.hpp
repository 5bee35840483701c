// One way to make the sums of a metric: its micro-kernel, its blocks, and the bound on its error.
#pragma once

#include <optional>

#include "backend/cpu/distance/routines.hpp"
#include "backend/cpu/gemm/blocking.hpp"
#include "backend/cpu/instruction_sets.hpp"
#include "ops/distance/problem.hpp"

namespace tilework::detail::cpu {

struct Recipe {
    Blocking blocking;
    const DistanceRoutines* routines = nullptr;
    /// Those of the loops. In the product form they differ from the metric's.
    kernel::Pairing pairing = kernel::Pairing::product;
    kernel::RowMap map = kernel::RowMap::none;
    KeyForm form = KeyForm::total;

    [[nodiscard]] bool is_direct() const { return pairing != kernel::Pairing::product; }
    /// The type of keys and measures.
    [[nodiscard]] DType real() const {
        return blocking.multiplier->accumulator == DType::f64 ? DType::f64 : DType::f32;
    }
    [[nodiscard]] const TotalRoutines& totals() const {
        return real() == DType::f64 ? routines->in_f64 : routines->in_f32;
    }
    /// Whether the rows are read once more, for their norms, sums or means.
    [[nodiscard]] bool measures_rows() const;
};

/// The one that a kernel starts with, and the one for where that cannot tell enough, if there is one.
struct Recipes {
    Recipe first;
    std::optional<Recipe> careful;
};

/// The product of x and y transposed. Its D has only a shape.
GemmProblem as_product(const DistanceProblem& problem);

/// The work of a recipe for so many rows of x and of y.
Workload workload_of(const Recipe& recipe, const DistanceProblem& problem, std::int64_t rows,
                     std::int64_t columns);

/// Empty if the set has no micro-kernel for it.
std::optional<Recipes> find_recipes(const InstructionSet& set, const DistanceProblem& problem, bool direct,
                                    Method method);

/// The time on one thread for so many rows of x and of y.
double estimate_seconds(const Recipe& recipe, const DistanceProblem& problem, std::int64_t rows,
                        std::int64_t columns);

/// Its bounds also cover the roundings of their own use, and those of the f64 formula.
Estimator make_estimator(const Recipe& recipe, const DistanceProblem& problem);

} // namespace tilework::detail::cpu
