// Evaluates a metric's formula in f64, a piece of two rows at a time.
#include "backend/cpu/distance/exact.hpp"

#include <algorithm>
#include <cmath>

namespace tilework::detail::cpu {

using kernel::Pairing;
using kernel::RowMap;

kernel::RowTransform<double> find_transform(const DistanceRoutines& routines, RowMap map, const Matrix& rows,
                                            std::int64_t row) {
    if (map != RowMap::unit && map != RowMap::centred_unit && map != RowMap::unit_sum) {
        return {};
    }
    const Moments plain = routines.moments(rows, row, 0);
    if (map != RowMap::centred_unit) {
        return {.scale = 1 / (map == RowMap::unit ? std::sqrt(plain.squares) : plain.sum)};
    }
    const auto count = static_cast<double>(rows.columns);
    const double mean = plain.sum / count;
    const Moments centred = routines.moments(rows, row, mean);
    const double rest = centred.sum / count;
    return {mean, rest, 1 / std::sqrt(centred.squares - rest * centred.sum)};
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the pieces are written before they are read.
ExactDistances::ExactDistances(const DistanceRoutines& routines, const DistanceProblem& problem)
    : routines_(routines), problem_(problem), formula_(problem.formula()) {}

void ExactDistances::read(const Matrix& rows, std::int64_t row, std::int64_t column, Piece& piece) const {
    if (row == piece.row && column == piece.column) {
        return;
    }
    if (row != piece.row) {
        piece.transform = find_transform(routines_, formula_.map, rows, row);
    }
    piece.row = row;
    piece.column = column;
    routines_.read(rows, row, column, piece.values);
    if (formula_.map != RowMap::none) {
        constexpr std::int64_t line = cache_line_bytes / sizeof(double);
        const auto count = std::min<std::int64_t>(piece_length, rows.columns - column);
        auto& [mean, rest_of_mean, scale] = piece.transform;
        routines_.in_f64.map(formula_.map, {piece.values, DType::f64, 1, count, 0, 1},
                             {&mean, &rest_of_mean, &scale}, false);
        std::fill(piece.values + count, piece.values + kernel::round_up(count, line), 0.0);
    }
}

ExactDistance ExactDistances::between(std::int64_t x_row, std::int64_t y_row) {
    const std::int64_t k = problem_.k();
    double total = 0;
    double product = 0;
    for (std::int64_t column = 0; column < k; column += piece_length) {
        read(problem_.x, x_row, column, x_);
        read(problem_.y, y_row, column, y_);
        const auto total_of = [&](Pairing pairing) {
            return routines_.totals[static_cast<int>(pairing)](
                x_.values, y_.values, std::min<std::int64_t>(piece_length, k - column), problem_.p);
        };
        const double part = total_of(formula_.pairing);
        total = formula_.pairing == Pairing::largest_difference
                    ? kernel::join_totals<Pairing::largest_difference>(total, part)
                    : total + part;
        product += formula_.is_angular() ? total_of(Pairing::product) : 0;
    }
    if (formula_.is_angular()) {
        // Empty rows have no direction.
        const double distance = k == 0 ? std::nan("") : kernel::angular_distance(product, total);
        return {distance, distance};
    }
    return {formula_.pairing == Pairing::product ? -total : total,
            kernel::finish_total(formula_.ending, total, static_cast<double>(k), problem_.p)};
}

void set_distance(const Matrix& distances, std::int64_t row, std::int64_t column, double value) {
    const std::int64_t offset = row * distances.row_stride + column * distances.column_stride;
    if (distances.dtype == DType::f64) {
        static_cast<double*>(distances.data)[offset] = value;
    } else {
        static_cast<float*>(distances.data)[offset] = static_cast<float>(value);
    }
}

} // namespace tilework::detail::cpu
