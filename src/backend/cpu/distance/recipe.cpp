// Chooses the type, the multiplier and the form of keys for a metric, and counts the roundings that follow.
#include "backend/cpu/distance/recipe.hpp"

#include <algorithm>
#include <limits>

#include "backend/cpu/gemm/cost.hpp"

namespace tilework::detail::cpu {
namespace {

using kernel::divide_up;
using kernel::Pairing;
using kernel::RowMap;

/// The bound on a sum's error grows with it, and longer blocks are hardly faster.
constexpr std::int64_t longest_chain = 512;
/// Beyond it, the sum of the blocks' sums in f32 would use up the tolerance.
constexpr std::int64_t deepest_in_f32 = std::int64_t{1} << 21;
constexpr std::int64_t whole_numbers_in_f32 = std::int64_t{1} << 24;
/// Of a product of two bytes, or the square of their difference.
constexpr std::int64_t largest_byte_term = std::int64_t{255} * 255;

/// Cosines need no map: the products are scaled instead.
RowMap map_for_product(RowMap map) {
    return map == RowMap::unit ? RowMap::none : map;
}

DType type_of_products(const DistanceProblem& problem) {
    if (is_integer(problem.x.dtype) && map_for_product(problem.formula().map) == RowMap::none) {
        const bool fits = problem.k() * largest_byte_term <= std::numeric_limits<std::int32_t>::max();
        return fits ? DType::i32 : DType::f64;
    }
    return problem.k() > deepest_in_f32 ? DType::f64 : problem.real();
}

DType type_of_direct_totals(const DistanceProblem& problem) {
    const kernel::Formula formula = problem.formula();
    const bool must_be_whole = is_integer(problem.x.dtype) && formula.cancels() &&
                               problem.k() * largest_byte_term > whole_numbers_in_f32;
    // Their terms cancel, so that no cheap bound on the error would let a search drop a row.
    const bool is_entropy =
        formula.pairing == Pairing::jensen_shannon || formula.pairing == Pairing::relative_entropy;
    // Rounding unit rows to f32 would blur small angles.
    const bool wide = formula.is_angular() || must_be_whole || (is_entropy && problem.indices) ||
                      problem.k() > deepest_in_f32;
    return wide ? DType::f64 : problem.real();
}

Recipe with_blocking(Recipe recipe, const InstructionSet& set, const Multiplier& multiplier,
                     const DistanceProblem& problem, Method method) {
    recipe.routines = set.base->distances;
    recipe.blocking = choose_blocking(multiplier, set.base->arithmetic,
                                      workload_of(recipe, problem, problem.m(), problem.n()), {method});
    return recipe;
}

Recipe direct_recipe(const InstructionSet& set, const DistanceProblem& problem, DType type, Method method) {
    const kernel::Formula formula = problem.formula();
    const DistanceRoutines& routines = *set.base->distances;
    const TotalRoutines& totals = type == DType::f64 ? routines.in_f64 : routines.in_f32;
    return with_blocking({.blocking = {}, .pairing = formula.pairing, .map = formula.map}, set,
                         totals.multipliers[static_cast<int>(formula.pairing)], problem, method);
}

KeyForm form_of_products(kernel::Formula formula, DType type) {
    if (formula.is_angular()) {
        return KeyForm::angle;
    }
    if (formula.cancels()) {
        return type == DType::i32 ? KeyForm::whole_squares : KeyForm::squares;
    }
    // Products of roots or of truths are not negative, so they do not cancel.
    return formula.map == RowMap::none ? KeyForm::product : KeyForm::total;
}

std::optional<Recipe> product_recipe(const InstructionSet& set, std::span<const Multiplier> multipliers,
                                     const DistanceProblem& problem, DType type, Method method) {
    const Recipe recipe{.blocking = {},
                        .map = map_for_product(problem.formula().map),
                        .form = form_of_products(problem.formula(), type)};
    const GemmProblem product = as_product(problem);
    for (const Multiplier& multiplier : multipliers) {
        if (multiplier.accumulator == type &&
            (multiplier.word_depth == 1 || (recipe.map == RowMap::none && suits(multiplier, product, {})))) {
            return with_blocking(recipe, set, multiplier, problem, method);
        }
    }
    return std::nullopt;
}

std::optional<Recipe> careful_recipe(const InstructionSet& set, const DistanceProblem& problem,
                                     const Recipe& first) {
    const Method method = first.blocking.variant.method;
    if (first.form == KeyForm::squares || first.form == KeyForm::angle) {
        return direct_recipe(set, problem, type_of_direct_totals(problem), method);
    }
    if (!problem.indices || first.real() == DType::f64) {
        return std::nullopt;
    }
    return first.is_direct() ? direct_recipe(set, problem, DType::f64, method)
                             : product_recipe(set, set.base->multipliers, problem, DType::f64, method);
}

/// Whether the keys are whole numbers that their type holds.
bool is_exact(const Recipe& recipe, const DistanceProblem& problem) {
    if (recipe.pairing == Pairing::inequality || recipe.map == RowMap::truth) {
        return true;
    }
    if (!is_integer(problem.x.dtype)) {
        return recipe.pairing == Pairing::largest_difference && recipe.real() == DType::f64;
    }
    const auto holds = [&](std::int64_t term) {
        return recipe.real() == DType::f64 || problem.k() * term <= whole_numbers_in_f32;
    };
    const kernel::Formula formula = problem.formula();
    return formula.pairing == Pairing::largest_difference ||
           (formula.pairing == Pairing::absolute_difference &&
            holds(std::numeric_limits<std::uint8_t>::max())) ||
           (formula.has_product_form() && formula.map == RowMap::none && holds(largest_byte_term));
}

/// The most additions that a term goes through on its way into a sum.
std::int64_t additions(const Blocking& blocking, std::int64_t k) {
    const Multiplier& multiplier = *blocking.multiplier;
    if (multiplier.accumulator == DType::i32) {
        return 0;
    }
    if (multiplier.granule > 1) {
        // A tile instruction sums its own products first. Twice that allows for additions that truncate.
        const std::int64_t at_once = std::int64_t{multiplier.granule} * multiplier.word_depth;
        return 2 * (at_once + divide_up(k, at_once));
    }
    const std::int64_t lanes = blocking.variant.method == Method::dot ? multiplier.lanes : 1;
    return divide_up(blocking.depth, lanes) + lanes + divide_up(k, blocking.depth);
}

double roundings(const Recipe& recipe, const DistanceProblem& problem) {
    // Of maps, of a term, of measures, and of the key and its bounds.
    constexpr std::int64_t few = 24;
    // The error of exp(p ln x) is relative to the exponent, which may be as large as the type's range.
    constexpr double of_powers_in_f32 = 512;
    constexpr double of_powers_in_f64 = 4096;
    // The f64 formula takes a distance above 2⁻¹² from 1 less a product.
    constexpr double growth_of_angles = 4096;

    std::int64_t count = few + additions(recipe.blocking, problem.k());
    if (recipe.blocking.multiplier->accumulator == DType::i32 && recipe.form != KeyForm::angle) {
        constexpr double of_a_conversion = 4;
        return of_a_conversion;
    }
    count += recipe.form == KeyForm::total ? 0 : roundings_of_squares;
    const bool wide = recipe.real() == DType::f64;
    if (wide) {
        count += std::min<std::int64_t>(problem.k(), piece_length / 4) + 2 * (problem.k() / piece_length);
    }
    if (recipe.pairing == Pairing::powered_difference) {
        return static_cast<double>(count) + problem.p + (wide ? of_powers_in_f64 : of_powers_in_f32);
    }
    return static_cast<double>(count) *
           (recipe.is_direct() && problem.formula().is_angular() ? growth_of_angles : 1);
}

double key_per_total(const Recipe& recipe, const DistanceProblem& problem) {
    if (!problem.formula().is_angular()) {
        return recipe.is_direct() ? 1 : -1;
    }
    // Empty rows have no direction.
    return problem.k() == 0 ? std::numeric_limits<double>::quiet_NaN() : 0.5;
}

} // namespace

bool Recipe::measures_rows() const {
    return form != KeyForm::total || (map != RowMap::none && map != RowMap::root && map != RowMap::truth);
}

GemmProblem as_product(const DistanceProblem& problem) {
    return {.a = problem.x,
            .b = transposed(problem.y),
            .d = {.rows = problem.m(), .columns = problem.n()},
            .epilogue = {},
            .memory = problem.memory,
            .precision = Precision::f32,
            .exponent = problem.p};
}

Workload workload_of(const Recipe& recipe, const DistanceProblem& problem, std::int64_t rows,
                     std::int64_t columns) {
    Factors factors{{problem.x}, {transposed(problem.y)}};
    factors.a.matrix.rows = rows;
    factors.b.matrix.columns = std::max<std::int64_t>(columns, 1);
    // Not being plain, it is not cut into slices.
    return {.factors = factors,
            .plain = false,
            .mapped = recipe.map != RowMap::none,
            .longest_chain = longest_chain};
}

std::optional<Recipes> find_recipes(const InstructionSet& set, const DistanceProblem& problem, bool direct,
                                    Method method) {
    std::optional<Recipe> first;
    if (direct && set.routines == set.base && problem.formula().pairing != Pairing::product) {
        first = direct_recipe(set, problem, type_of_direct_totals(problem), method);
    } else if (!direct && problem.formula().has_product_form()) {
        first = product_recipe(set, set.routines->multipliers, problem, type_of_products(problem), method);
    }
    if (!first || micro_kernel(*first->blocking.multiplier, method).multiply == nullptr) {
        return std::nullopt;
    }
    const bool may_doubt = !is_exact(*first, problem);
    return Recipes{*first, may_doubt ? careful_recipe(set, problem, *first) : std::nullopt};
}

double estimate_seconds(const Recipe& recipe, const DistanceProblem& problem, std::int64_t rows,
                        std::int64_t columns) {
    constexpr double seconds_per_measured_byte = 0.025e-9;
    constexpr double seconds_per_measured_row = 3e-9;
    // For a vector of keys, and for the risk of cancellation, which is greatest in few dimensions.
    constexpr double seconds_per_key_vector = 2.5e-9;
    const auto row_bytes = static_cast<double>(bytes_of(problem.x.dtype, problem.k()));
    const double measure =
        recipe.measures_rows() ? seconds_per_measured_row + row_bytes * seconds_per_measured_byte : 0;
    const bool cancels = recipe.form == KeyForm::squares || recipe.form == KeyForm::angle;
    const auto vectors =
        static_cast<double>(rows) *
        static_cast<double>(divide_up<std::int64_t>(columns, recipe.blocking.multiplier->lanes));
    return estimate_seconds(recipe.blocking, workload_of(recipe, problem, rows, columns)) +
           static_cast<double>(rows + columns) * measure + (cancels ? vectors * seconds_per_key_vector : 0);
}

Estimator make_estimator(const Recipe& recipe, const DistanceProblem& problem) {
    Estimator estimator{.form = recipe.form,
                        .whole_sums = recipe.blocking.multiplier->accumulator == DType::i32,
                        .multiple = key_per_total(recipe, problem)};
    if (is_exact(recipe, problem)) {
        return estimator;
    }
    const bool wide = recipe.real() == DType::f64;
    const double unit =
        (wide ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon()) / 2;
    const double least = wide ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
    const double first_order = roundings(recipe, problem) * unit;
    estimator.relative_error = first_order * (1 + 4 * first_order);
    // Each term of the product and of the two norms may underflow, or be flushed.
    estimator.absolute_error = estimator.whole_sums ? 0 : 4 * static_cast<double>(problem.k() + 1) * least;
    return estimator;
}

} // namespace tilework::detail::cpu
