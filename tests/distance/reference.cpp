// Each metric is a total over K with a bound on its error, and a monotonic function of that total.
#include "distance/reference.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <utility>

#include "support/numbers.hpp"

namespace tilework::test {
namespace {

using Wide = long double;

struct Total {
    Wide value = 0;
    Wide error = 0;
};

/// The arithmetic of one pair of rows.
class Pair {
public:
    Pair(const Recipe& recipe, std::span<const double> x, std::span<const double> y)
        : recipe_(recipe), x_(x), y_(y), k_(static_cast<Wide>(x.size())),
          in_f64_(recipe.type == DType::f64 || recipe.neighbours > 0), ulp_(in_f64_ ? 0x1p-52L : 0x1p-23L),
          drift_((k_ + 24) * ulp_) {}

    [[nodiscard]] Estimate estimate() const {
        using enum Metric;
        const auto root = [](Wide total) { return std::sqrt(total < 0 ? 0 : total); };
        const auto same = [](Wide total) { return total; };
        const auto complement_of_mean = [&](Wide total) { return (k_ - total) / k_; };
        switch (recipe_.metric) {
        case euclidean:
            // The root halves a relative error.
            return ended(squares(promise() * (2 - promise())), root, 2);
        case sqeuclidean:
            return ended(squares(promise()), same, 0);
        case cosine:
        case correlation:
            return angle();
        case cityblock: {
            const Wide total = sum([](Wide x, Wide y) { return std::abs(x - y); });
            return ended({total, is_whole() && total < 1 / ulp_ ? 0 : drift_ * total}, same, 0);
        }
        case chebyshev:
            return ended({largest_gap()}, same, is_whole() ? 0 : 1);
        case minkowski:
            return powers();
        case canberra: {
            const Wide total = sum([](Wide x, Wide y) {
                return x == 0 && y == 0 ? 0 : std::abs(x - y) / (std::abs(x) + std::abs(y));
            });
            return ended({total, drift_ * total}, same, 0);
        }
        case hamming:
            return ended(
                {sum([](Wide x, Wide y) { return x != y; })}, [&](Wide total) { return total / k_; }, 2);
        case jensenshannon:
        case jensenshannon_unnormalised:
            return ended(divergence_from_mean(), [&](Wide total) { return root(total / 2); }, 2);
        case russellrao:
            return ended({sum([](Wide x, Wide y) { return x != 0 && y != 0; })}, complement_of_mean, 2);
        case inner_product:
            return ended(product(), same, 0);
        case russellrao_product:
            return ended(product(), complement_of_mean, 3);
        case hellinger: {
            const Wide total = sum([](Wide x, Wide y) { return std::sqrt(x * y); });
            return ended({total, drift_ * total}, [&](Wide overlap) { return root(1 - overlap); }, 2);
        }
        case kl_divergence:
            return ended(divergence(), [](Wide total) { return total / 2; }, 0);
        }
        return {};
    }

private:
    template <class Term>
    [[nodiscard]] Wide sum(Term term) const {
        Wide total = 0;
        for (std::size_t i = 0; i < x_.size(); ++i) {
            total += term(x_[i], y_[i]);
        }
        return total;
    }

    /// `ulps` is the error of `ending` itself.
    template <class Ending>
    [[nodiscard]] Estimate ended(Total total, Ending ending, Wide ulps) const {
        const auto value = static_cast<double>(ending(total.value));
        if (!std::isfinite(total.value)) {
            return {value, value, value, true};
        }
        const auto [low, high] =
            std::minmax({ending(total.value - total.error), ending(total.value + total.error)});
        const Wide slack = ulps * ulp_ * std::abs(value);
        return {value, static_cast<double>(low - slack), static_cast<double>(high + slack), low == high};
    }

    [[nodiscard]] bool is_whole() const { return is_integer(recipe_.type) || recipe_.data == Data::integers; }
    [[nodiscard]] bool are_equal() const { return std::ranges::equal(x_, y_); }
    /// The relative error that the library promises.
    [[nodiscard]] Wide promise() const { return in_f64_ ? 1e-9L : 1e-3L; }

    [[nodiscard]] Total squares(Wide relative) const {
        const Wide total = sum([](Wide x, Wide y) { return (x - y) * (x - y); });
        // A search gives distances that it has computed directly.
        const Wide size =
            recipe_.neighbours > 0 ? total : 2 * sum([](Wide x, Wide y) { return x * x + y * y; });
        return {total, is_whole() ? 0 : std::min(relative * total, drift_ * size)};
    }

    [[nodiscard]] Total product() const {
        return {sum([](Wide x, Wide y) { return x * y; }),
                is_whole() ? 0 : drift_ * sum([](Wide x, Wide y) { return std::abs(x * y); })};
    }

    [[nodiscard]] Wide largest_gap() const {
        Wide largest = 0;
        for (std::size_t i = 0; i < x_.size() && !std::isnan(largest); ++i) {
            largest = std::max(std::abs(Wide{x_[i]} - y_[i]), largest);
        }
        return largest;
    }

    /// A power that is taken through a logarithm loses a few ulp for each unit of that logarithm.
    [[nodiscard]] Estimate powers() const {
        const Wide p = recipe_.p;
        const auto loss = [](Wide power) { return power == 0 ? 0 : 4 * std::abs(std::log(power)); };
        Total total;
        for (std::size_t i = 0; i < x_.size(); ++i) {
            const Wide power = std::exp(p * std::log(std::abs(Wide{x_[i]} - y_[i])));
            total.value += power;
            total.error += power * (drift_ + (p + loss(power)) * ulp_);
        }
        return ended(total, [&](Wide sum) { return std::pow(sum, 1 / p); }, 4 + loss(total.value) / p);
    }

    [[nodiscard]] Total divergence_from_mean() const {
        const bool normalises = recipe_.metric == Metric::jensenshannon;
        const Wide x_sum = normalises ? sum([](Wide x, Wide) { return x; }) : 1;
        const Wide y_sum = normalises ? sum([](Wide, Wide y) { return y; }) : 1;
        Total total;
        for (std::size_t i = 0; i < x_.size(); ++i) {
            const Wide x = x_[i] / x_sum;
            const Wide y = y_[i] / y_sum;
            for (const Wide share : {x, y}) {
                const Wide entropy = share == 0 ? 0 : share * std::log(2 * share / (x + y));
                total.value += entropy;
                total.error += drift_ * (std::abs(entropy) + share);
            }
        }
        return {total.value, are_equal() ? 0 : total.error};
    }

    [[nodiscard]] Total divergence() const {
        const auto ln = [](Wide value) { return value == 0 ? 0 : std::log(value); };
        return {sum([&](Wide x, Wide y) { return x * (ln(x) - ln(y)); }),
                drift_ * sum([&](Wide x, Wide y) { return x * (std::abs(ln(x)) + std::abs(ln(y))); })};
    }

    [[nodiscard]] Estimate angle() const {
        if (x_.empty()) {
            return ended({std::numeric_limits<Wide>::quiet_NaN()}, [](Wide total) { return total; }, 0);
        }
        // Taking the first element off before the mean loses nothing far from the origin.
        const bool centres = recipe_.metric == Metric::correlation;
        const Wide x_first = centres ? x_[0] : 0;
        const Wide y_first = centres ? y_[0] : 0;
        const Wide x_mean = centres ? sum([&](Wide x, Wide) { return x - x_first; }) / k_ : 0;
        const Wide y_mean = centres ? sum([&](Wide, Wide y) { return y - y_first; }) / k_ : 0;
        const auto centred_sum = [&](auto term) {
            return sum([&](Wide x, Wide y) { return term(x - x_first - x_mean, y - y_first - y_mean); });
        };
        const Wide x_norm = std::sqrt(centred_sum([](Wide x, Wide) { return x * x; }));
        const Wide y_norm = std::sqrt(centred_sum([](Wide, Wide y) { return y * y; }));
        const Wide chord = std::sqrt(centred_sum([&](Wide x, Wide y) {
            const Wide gap = x / x_norm - y / y_norm;
            return gap * gap;
        }));
        // The two forms are equal, but the usual one cancels for close rows.
        const Wide value = chord < 0.5
                               ? chord * chord / 2
                               : 1 - centred_sum([](Wide x, Wide y) { return x * y; }) / (x_norm * y_norm);

        // No device can see an angle below the roundings of the unit rows: those of their elements move the
        // chord, and those of their lengths add to its square.
        const Wide resolution = 4 * ulp_ * chord + drift_ * drift_;
        const Wide error = are_equal() ? 0 : std::min(promise() * value + resolution, 4 * drift_);
        Estimate estimate = ended({value, error}, [](Wide total) { return total; }, 0);
        estimate.is_sharp |= centred_sum([](Wide x, Wide y) { return std::abs(x * y); }) == 0;
        return estimate;
    }

    const Recipe& recipe_;
    std::span<const double> x_;
    std::span<const double> y_;
    Wide k_;
    bool in_f64_;
    Wide ulp_;
    /// The relative error of a sum. Matrix instructions truncate, so each term costs a whole ulp. 16 more are
    /// for the digits that tf32x3 drops, and 8 for the arithmetic of a term.
    Wide drift_;
};

std::vector<double> first_rows(const GuardedMatrix& matrix, std::int64_t rows) {
    std::vector<double> values;
    for (std::int64_t index = 0; index < std::min(rows, matrix.rows()) * matrix.columns(); ++index) {
        values.push_back(matrix.initial(index / matrix.columns(), index % matrix.columns()));
    }
    return values;
}

} // namespace

bool Estimate::admits(double found, DType output) const {
    return std::isnan(value) ? std::isnan(found)
                             : rounded(output, low) <= found && found <= rounded(output, high);
}

std::ostream& operator<<(std::ostream& out, const Estimate& estimate) {
    return out << std::setprecision(17) << estimate.value << " (from " << estimate.low << " to "
               << estimate.high << ")";
}

Reference::Reference(Recipe recipe, const GuardedMatrix& x, const GuardedMatrix& y)
    : recipe_(std::move(recipe)), x_(first_rows(x, recipe_.distinct_rows)), y_(first_rows(y, y.rows())) {}

Reference::Row Reference::row_of(const std::vector<double>& matrix, std::int64_t row) const {
    return Row(matrix).subspan(row * recipe_.k, recipe_.k);
}

std::vector<Estimate> Reference::distances_from(std::int64_t row) const {
    std::vector<Estimate> distances(recipe_.n);
    for (std::int64_t column = 0; column < recipe_.n; ++column) {
        distances[column] = Pair(recipe_, row_of(x_, row), row_of(y_, column)).estimate();
    }
    return distances;
}

bool Reference::must_precede(std::span<const Estimate> distances, std::int64_t first,
                             std::int64_t second) const {
    const Estimate& a = distances[first];
    const Estimate& b = distances[second];
    if (std::isnan(a.value) || std::isnan(b.value)) {
        return std::isnan(b.value) && (!std::isnan(a.value) || first < second);
    }
    if (a.value == b.value) {
        return first < second &&
               ((a.is_sharp && b.is_sharp) || std::ranges::equal(row_of(y_, first), row_of(y_, second)));
    }
    return recipe_.metric == Metric::inner_product ? a.low > b.high : a.high < b.low;
}

} // namespace tilework::test
