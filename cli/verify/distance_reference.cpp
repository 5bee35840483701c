// Each metric by its textbook formula in f64, with a bound on what rounding may do to it.
#include "verify/distance_reference.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "arrays/elements.hpp"
#include "terminal/progress.hpp"
#include "verify/sample.hpp"

namespace tilework::cli {
namespace {

using Row = std::vector<double>;

/// The most multiply-adds to spend: a few seconds of one core.
constexpr std::int64_t max_cost = std::int64_t{1} << 31U;
/// Roundings allowed for a function such as `log`, and for the steps outside a sum.
constexpr double function_roundings = 16;

double sum_of(const Row& row) {
    return std::accumulate(row.begin(), row.end(), 0.0);
}

template <class Change>
void change_each(Row& row, const Change& change) {
    std::ranges::transform(row, row.begin(), change);
}

/// The row as the metric compares it: centred, or scaled to a length or sum of 1.
Row prepared_row(const Tensor& matrix, std::int64_t index, Metric metric) {
    Row row(static_cast<std::size_t>(matrix.shape()[1]));
    std::int64_t offset = index * matrix.strides()[0];
    for (double& element : row) {
        element = load(matrix, offset);
        offset += matrix.strides()[1];
    }
    // The second pass takes out what rounding left of the mean.
    for (int pass = 0; metric == Metric::correlation && pass < 2; ++pass) {
        change_each(row,
                    [mean = sum_of(row) / static_cast<double>(row.size())](double x) { return x - mean; });
    }
    if (metric == Metric::cosine || metric == Metric::correlation) {
        const double length = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
        change_each(row, [length](double x) { return x / length; });
    } else if (metric == Metric::jensenshannon) {
        change_each(row, [sum = sum_of(row)](double x) { return x / sum; });
    } else if (metric == Metric::hellinger) {
        change_each(row, [](double x) { return std::sqrt(x); });
    } else if (metric == Metric::russellrao) {
        change_each(row, [](double x) { return x != 0 ? 1.0 : 0.0; });
    }
    return row;
}

/// A term or a sum of them, and the magnitude that its rounding errors are relative to.
struct Sum {
    double value = 0;
    double size = 0;
};

Sum plain(double term) {
    return {term, std::abs(term)};
}

Sum jensen_shannon_term(double x, double y) {
    const auto part = [mean = (x + y) / 2](double z) { return z == 0 ? 0 : z * std::log(z / mean); };
    return {part(x) + part(y), std::abs(x) + std::abs(y)};
}

Sum divergence_term(double x, double y) {
    const double of_x = x == 0 ? 0 : std::log(x);
    const double of_y = y == 0 ? 0 : std::log(y);
    return {x * (of_x - of_y), std::abs(x) * (1 + std::abs(of_x) + std::abs(of_y))};
}

/// A power may be taken through its logarithm, whose error it then inherits.
Sum power(double x, double exponent) {
    const double result = std::pow(x, exponent);
    return {result, result == 0 ? 0 : result * (1 + std::abs(std::log(result)))};
}

/// The distance between two prepared rows.
class Pair {
public:
    Pair(const Row& x, const Row& y, DType real)
        : x_(x), y_(y), k_(static_cast<double>(x.size())), rounding_(rounding_of(real)),
          promised_(real == DType::f64 ? 1e-9 : 1e-3), product_error_(real == DType::f64 ? 0 : 0x1p-18) {}

    [[nodiscard]] Estimate distance(Metric metric, double p) const {
        const auto same = [](double total) { return total; };
        switch (metric) {
        case Metric::euclidean:
            return promised(std::sqrt(squared_difference()), 0);
        case Metric::sqeuclidean:
            return promised(squared_difference(), 0);
        case Metric::cosine:
        case Metric::correlation:
            return angular();
        case Metric::cityblock:
            return summed([](double x, double y) { return plain(std::abs(x - y)); }, same);
        case Metric::chebyshev:
            return largest_difference();
        case Metric::minkowski:
            return std::isinf(p) ? largest_difference() : minkowski(p);
        case Metric::canberra:
            return summed(
                [](double x, double y) {
                    return plain(x == 0 && y == 0 ? 0 : std::abs(x - y) / (std::abs(x) + std::abs(y)));
                },
                same);
        case Metric::hamming:
            return summed([](double x, double y) { return plain(x != y ? 1 : 0); },
                          [this](double total) { return total / k_; });
        case Metric::jensenshannon:
        case Metric::jensenshannon_unnormalised:
            return jensen_shannon();
        case Metric::russellrao:
        case Metric::russellrao_product:
            return of_product([this](double total) { return (k_ - total) / k_; });
        case Metric::hellinger:
            return of_product([](double total) { return total > 1 ? 0 : std::sqrt(1 - total); });
        case Metric::kl_divergence:
            return summed(divergence_term, [](double total) { return total / 2; });
        case Metric::inner_product:
            break;
        }
        return of_product(same);
    }

private:
    template <class Term>
    [[nodiscard]] Sum total_of(const Term& term_of) const {
        Sum total;
        for (std::size_t index = 0; index < x_.size(); ++index) {
            const Sum term = term_of(x_[index], y_[index]);
            total = {total.value + term.value, total.size + term.size};
        }
        return total;
    }

    /// Matrix cores truncate, so each addition may cost two roundoffs.
    [[nodiscard]] double error_of(const Sum& total) const {
        const double underflow = total.size == 0 ? 0 : k_ * rounding_.underflow;
        return 2 * (k_ + function_roundings) * rounding_.roundoff * total.size + underflow;
    }

    /// `ending` must be monotonic.
    template <class Ending>
    [[nodiscard]] Estimate ended(double total, double error, const Ending& ending) const {
        const double exact = ending(total);
        if (!std::isfinite(exact) || !std::isfinite(total)) {
            return Estimate::exactly(exact);
        }
        const double slack = function_roundings * rounding_.roundoff * std::abs(exact);
        const double first = ending(total - error);
        const double second = ending(total + error);
        return {exact, std::min(first, second) - slack, std::max(first, second) + slack, false};
    }

    template <class Term, class Ending>
    [[nodiscard]] Estimate summed(const Term& term, const Ending& ending) const {
        const Sum total = total_of(term);
        return ended(total.value, error_of(total), ending);
    }

    template <class Ending>
    [[nodiscard]] Estimate of_product(const Ending& ending) const {
        const Sum total = total_of([](double x, double y) { return plain(x * y); });
        return ended(total.value, error_of(total) + product_error_ * total.size, ending);
    }

    [[nodiscard]] double squared_difference() const {
        return total_of([](double x, double y) { return Sum{(x - y) * (x - y)}; }).value;
    }

    /// The relative error that the library promises, and `absolute` more.
    [[nodiscard]] Estimate promised(double exact, double absolute) const {
        const double error = std::isfinite(exact) ? promised_ * exact + absolute : 0;
        return {exact, exact - error, exact + error, std::isnan(exact)};
    }

    /// Rounding the unit rows moves them apart by at most `blur`.
    [[nodiscard]] Estimate angular() const {
        const double square = squared_difference();
        const double blur = (k_ + function_roundings) * rounding_.roundoff;
        return promised(square / 2, blur * (std::sqrt(square) + blur));
    }

    [[nodiscard]] Estimate largest_difference() const {
        double largest = 0;
        for (std::size_t index = 0; index < x_.size() && !std::isnan(largest); ++index) {
            const double gap = std::abs(x_[index] - y_[index]);
            largest = gap <= largest ? largest : gap;
        }
        return ended(largest, 0, [](double total) { return total; });
    }

    [[nodiscard]] Estimate minkowski(double p) const {
        return summed([p](double x, double y) { return power(std::abs(x - y), p); },
                      [p](double total) { return total < 0 ? 0 : std::pow(total, 1 / p); });
    }

    [[nodiscard]] Estimate jensen_shannon() const {
        const Sum total = total_of(jensen_shannon_term);
        // For close rows the reference's own rounding can leave the total below 0.
        const double error = error_of(total);
        Estimate estimate = ended(total.value, error, [error](double sum) {
            return sum < 0 && sum >= -2 * error ? 0 : std::sqrt(sum / 2);
        });
        // Negative elements can make it truly negative.
        estimate.may_be_nan |= total.value < error && std::ranges::any_of(x_, [](double x) { return x < 0; });
        return estimate;
    }

    const Row& x_;
    const Row& y_;
    double k_;
    Rounding rounding_;
    double promised_;
    /// Of three TF32 products in place of one in f32.
    double product_error_;
};

} // namespace

std::vector<Estimate> estimate_distances(const Tensor& x, std::span<const std::int64_t> rows, const Tensor& y,
                                         std::span<const std::int64_t> columns,
                                         const DistanceOptions& options, DType real) {
    constexpr std::size_t tile = 64;
    std::vector<Estimate> estimates(rows.size() * columns.size());
#pragma omp parallel for collapse(2) schedule(dynamic)
    for (std::size_t top = 0; top < rows.size(); top += tile) {
        for (std::size_t left = 0; left < columns.size(); left += tile) {
            std::vector<Row> of_x;
            for (const std::int64_t row : rows.subspan(top, std::min(tile, rows.size() - top))) {
                of_x.push_back(prepared_row(x, row, options.metric));
            }
            for (std::size_t column = left; column < std::min(left + tile, columns.size()); ++column) {
                const Row of_y = prepared_row(y, columns[column], options.metric);
                for (std::size_t row = 0; row < of_x.size(); ++row) {
                    estimates[(top + row) * columns.size() + column] =
                        Pair(of_x[row], of_y, real).distance(options.metric, options.p);
                }
            }
        }
    }
    return estimates;
}

std::int64_t cost_of_distance(Metric metric, std::int64_t k) {
    constexpr std::int64_t of_logarithms = 16;
    constexpr std::int64_t of_ending = 32;
    const bool takes_logarithms = metric == Metric::minkowski || metric == Metric::kl_divergence ||
                                  metric == Metric::jensenshannon ||
                                  metric == Metric::jensenshannon_unnormalised;
    return (takes_logarithms ? of_logarithms : 1) * k + of_ending;
}

Reference distance_reference(const Tensor& x, const Tensor& y, const DistanceOptions& options) {
    constexpr std::int64_t max_distances = std::int64_t{2048} * 2048;
    const std::int64_t n = y.shape()[0];
    const SampleGrid grid = choose_grid(
        x.shape()[0], n, std::min(max_distances, max_cost / cost_of_distance(options.metric, x.shape()[1])));
    const Progress progress("computing the f64 reference");
    const std::vector<Estimate> estimates =
        estimate_distances(x, grid.rows, y, grid.columns, options, distance_dtype(x.dtype()));

    Reference reference{{}, grid.coverage};
    reference.elements.reserve(estimates.size());
    for (const std::int64_t row : grid.rows) {
        for (const std::int64_t column : grid.columns) {
            reference.elements.push_back({row * n + column, estimates[reference.elements.size()]});
        }
    }
    return reference;
}

} // namespace tilework::cli
