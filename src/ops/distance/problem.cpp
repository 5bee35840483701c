// What follows from a distance problem's metric and types.
#include "ops/distance/problem.hpp"

#include <array>

namespace tilework::detail {
namespace {

using kernel::Ending;
using kernel::Pairing;
using kernel::RowMap;

/// In the order of Metric.
constexpr auto formulas = std::to_array<kernel::Formula>({
    {RowMap::none, Pairing::squared_difference, Ending::root},
    {RowMap::none, Pairing::squared_difference, Ending::none},
    {RowMap::unit, Pairing::squared_difference, Ending::half},
    {RowMap::centred_unit, Pairing::squared_difference, Ending::half},
    {RowMap::none, Pairing::absolute_difference, Ending::none},
    {RowMap::none, Pairing::largest_difference, Ending::none},
    {RowMap::none, Pairing::powered_difference, Ending::pth_root},
    {RowMap::none, Pairing::relative_difference, Ending::none},
    {RowMap::none, Pairing::inequality, Ending::mean},
    {RowMap::unit_sum, Pairing::jensen_shannon, Ending::root_of_half},
    {RowMap::truth, Pairing::product, Ending::complement_of_mean},
    {RowMap::none, Pairing::product, Ending::none},
    {RowMap::root, Pairing::product, Ending::root_of_complement},
    {RowMap::none, Pairing::relative_entropy, Ending::half},
    {RowMap::none, Pairing::jensen_shannon, Ending::root_of_half},
    {RowMap::none, Pairing::product, Ending::complement_of_mean},
});

/// f32 holds this power of any difference from 1e-9 to 1e9.
constexpr double largest_power_in_f32 = 4;

} // namespace

kernel::Formula DistanceProblem::formula() const {
    return formulas.at(static_cast<std::size_t>(metric));
}

DType DistanceProblem::real() const {
    return x.dtype == DType::f64 || (metric == Metric::minkowski && p > largest_power_in_f32) ? DType::f64
                                                                                              : DType::f32;
}

double DistanceProblem::tolerance() const {
    // The root halves a relative error. A little is left for the roundings that follow.
    return (x.dtype == DType::f64 ? 1e-9 : 1e-3) * (metric == Metric::euclidean ? 1.9 : 0.95);
}

DistanceProblem part_of(DistanceProblem problem, std::int64_t row, std::int64_t column, std::int64_t rows,
                        std::int64_t columns) {
    problem.x = block(problem.x, row, 0, rows, problem.k());
    problem.y = block(problem.y, column, 0, columns, problem.k());
    if (problem.indices) {
        problem.distances = block(problem.distances, row, 0, rows, problem.neighbours());
        problem.indices = block(*problem.indices, row, 0, rows, problem.neighbours());
    } else {
        problem.distances = block(problem.distances, row, column, rows, columns);
    }
    if (std::optional<RowFilter>& filter = problem.filter; filter && filter->in_bits) {
        filter->first += row * filter->row_stride + column * filter->column_stride;
    } else if (filter) {
        filter->values = block(filter->values, row, column, rows, columns);
    }
    return problem;
}

} // namespace tilework::detail
