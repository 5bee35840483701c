// Runs a recipe on tiles: measures their rows, and goes through the GEMM's loops.
#pragma once

#include "backend/cpu/distance/recipe.hpp"
#include "backend/cpu/gemm/consumer.hpp"
#include "backend/cpu/gemm/schedule.hpp"

namespace tilework::detail::cpu {

/// What the threads of one call share.
struct Pass {
    /// No tile will be larger than `largest`.
    Pass(const Recipe& recipe, const DistanceProblem& problem, Extent largest);

    const Recipe& recipe;
    const DistanceProblem& problem;
    GemmProblem product;
    Estimator estimator;
    Schedule schedule;
    /// Of each array of numbers about the rows of x or y.
    std::int64_t array_bytes;
    /// For each thread.
    std::int64_t scratch_bytes;
};

/// The most rows of x that the loops take at once, in a tile of this width.
std::int64_t highest_tile(const Recipe& recipe, const DistanceProblem& problem, std::int64_t columns);

/// One thread's part in a pass. It allocates nothing.
class PassWorker final : private FactorMap {
public:
    PassWorker(const Pass& pass, std::byte* scratch);

    /// Hands the consumer the sums for these rows of x and of y.
    void compute(Range rows, Range columns, Consumer& consumer);

    /// One row of the sums that the consumer was handed for `start`.
    [[nodiscard]] SumsOfRow row_of(const Matrix& sums, Position start, std::int64_t row) const {
        return {static_cast<std::byte*>(sums.data) + row * sums.row_stride * real_bytes_, sums.columns,
                x_.measures + (start.row + row - x_.range.begin) * real_bytes_,
                y_.measures + (start.column - y_.range.begin) * real_bytes_};
    }

    [[nodiscard]] const Pass& pass() const { return *pass_; }

private:
    /// Arrays with a number for each row of the range.
    struct Side {
        Range range;
        std::byte* measures;
        std::byte* mean;
        std::byte* rest_of_mean;
        std::byte* scale;
    };

    [[nodiscard]] Side side_at(int first_array) const;
    void take(const Matrix& rows, Range range, Side& side) const;
    template <class Real>
    void find_measures(const Matrix& rows, const Side& side) const;
    template <class Real>
    void find_transforms(const Matrix& rows, const Side& side) const;
    void apply(Part part, const Matrix& packed, std::int64_t first) const override;

    const Pass* pass_;
    std::byte* scratch_;
    std::int64_t real_bytes_;
    Side x_;
    Side y_;
};

} // namespace tilework::detail::cpu
