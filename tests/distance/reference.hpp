// Distances in long double from SciPy's and cuVS's formulas, each with the error that a device may make.
#pragma once

#include <span>
#include <vector>

#include "distance/recipe.hpp"

namespace tilework::test {

struct Estimate {
    double value = 0;
    /// The ends of what is accepted, before rounding to the output's type.
    double low = 0;
    double high = 0;
    /// Another such distance of equal value is equal on every device, so the two are a tie.
    bool is_sharp = false;

    [[nodiscard]] bool admits(double found, DType output) const;
};

std::ostream& operator<<(std::ostream& out, const Estimate& estimate);

class Reference {
public:
    Reference(Recipe recipe, const GuardedMatrix& x, const GuardedMatrix& y);

    /// From one row of x to each of y.
    [[nodiscard]] std::vector<Estimate> distances_from(std::int64_t row) const;

    /// Whether row `first` of y is a nearer neighbour than row `second`, whatever the roundings of f64.
    [[nodiscard]] bool must_precede(std::span<const Estimate> distances, std::int64_t first,
                                    std::int64_t second) const;

private:
    using Row = std::span<const double>;

    [[nodiscard]] Row row_of(const std::vector<double>& matrix, std::int64_t row) const;

    Recipe recipe_;
    std::vector<double> x_;
    std::vector<double> y_;
};

} // namespace tilework::test
