// Single distances in f64, for the entries and neighbours that the tiles cannot settle.
#pragma once

#include "backend/cpu/distance/routines.hpp"
#include "ops/distance/problem.hpp"
#include "tilework/kernel/metric/terms.hpp"

namespace tilework::detail::cpu {

/// What the map does to one row. It has the same bits whatever the strides.
kernel::RowTransform<double> find_transform(const DistanceRoutines& routines, kernel::RowMap map,
                                            const Matrix& rows, std::int64_t row);

struct ExactDistance {
    /// As an Estimator means it.
    double key = 0;
    double distance = 0;
};

/// Serves one thread. It is quickest for one row of x after another.
class ExactDistances {
public:
    ExactDistances(const DistanceRoutines& routines, const DistanceProblem& problem);

    ExactDistance between(std::int64_t x_row, std::int64_t y_row);

    /// What neighbours are sorted by, from their distance or back again.
    [[nodiscard]] double rank(double value) const { return formula_.is_similarity() ? 0 - value : value; }

private:
    struct Piece {
        std::int64_t row = -1;
        std::int64_t column = -1;
        kernel::RowTransform<double> transform;
        alignas(cache_line_bytes) double values[piece_length];
    };

    /// Makes the piece hold the mapped elements from (row, column) on.
    void read(const Matrix& rows, std::int64_t row, std::int64_t column, Piece& piece) const;

    const DistanceRoutines& routines_;
    const DistanceProblem& problem_;
    kernel::Formula formula_;
    Piece x_;
    Piece y_;
};

/// Rounds to the type of the matrix, which is f32 or f64.
void set_distance(const Matrix& distances, std::int64_t row, std::int64_t column, double value);

} // namespace tilework::detail::cpu
