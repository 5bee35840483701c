// Makes points, and evaluates the metrics with the standard library's functions.
#include "cpu/distance_job.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "backend/cpu/distance/kernels.hpp"
#include "core/text.hpp"
#include "cpu/job.hpp"

namespace tilework::cpu_test {
namespace {

using namespace detail;
using Row = std::vector<double>;

void fill(const Array& array, Points points, unsigned seed) {
    constexpr int clusters = 11;
    const DType dtype = array.matrix.dtype;
    const double top = dtype == DType::u8 ? 255 : 127;
    // The least step that the type resolves near `top`, or a few of them.
    const double step = dtype == DType::f64 ? 1e-7 : dtype == DType::f32 ? 1e-4 : 1;
    std::minstd_rand random(seed);
    array.for_each([&](std::int64_t batch, std::int64_t row, std::int64_t column) {
        const auto small = static_cast<double>(random() % 3);
        const std::int64_t cluster = points == Points::clustered ? row % clusters : 0;
        const double centre = top - 3 - static_cast<double>((column + 1) * (cluster + 5) % 53);
        const double value = points == Points::spread   ? std::uniform_real_distribution(1.0, top)(random)
                             : points == Points::coarse ? small
                                                        : centre + small * step;
        set(array.matrix, batch, row, column, value);
    });
}

Row mapped_row(const Matrix& matrix, std::int64_t index, Metric metric) {
    Row row;
    for (std::int64_t column = 0; column < matrix.columns; ++column) {
        row.push_back(get(matrix, 0, index, column));
    }
    const double sum = std::accumulate(row.begin(), row.end(), 0.0);
    for (double& value : row) {
        value = metric == Metric::correlation     ? value - sum / static_cast<double>(row.size())
                : metric == Metric::jensenshannon ? value / sum
                                                  : value;
    }
    const double norm = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
    for (double& value : row) {
        value /= metric == Metric::cosine || metric == Metric::correlation ? norm : 1;
    }
    return row;
}

double distance(const DistanceProblem& problem, const Row& x, const Row& y) {
    const auto sum = [&](auto term) {
        return std::inner_product(x.begin(), x.end(), y.begin(), 0.0, std::plus{}, term);
    };
    const auto powers = [&](double p) {
        return sum([&](double a, double b) { return std::pow(std::abs(a - b), p); });
    };
    const auto squares = [&] { return sum([](double a, double b) { return (a - b) * (a - b); }); };
    const auto gap = [](double a, double b) { return std::abs(a - b); };
    const auto ln = [](double a) { return a == 0 ? 0 : std::log(a); };
    const auto k = static_cast<double>(x.size());
    switch (problem.metric) {
    case Metric::euclidean:
        return std::sqrt(squares());
    case Metric::sqeuclidean:
        return squares();
    case Metric::cosine:
    case Metric::correlation:
        return x.empty() ? std::nan("") : squares() / 2;
    case Metric::cityblock:
        return sum(gap);
    case Metric::chebyshev:
        return std::inner_product(x.begin(), x.end(), y.begin(), 0.0, std::ranges::max, gap);
    case Metric::minkowski:
        return std::pow(powers(problem.p), 1 / problem.p);
    case Metric::canberra:
        return sum([&](double a, double b) { return a == b ? 0 : gap(a, b) / (a + b); });
    case Metric::hamming:
        return sum(std::not_equal_to{}) / k;
    case Metric::russellrao:
        return (k - sum([](double a, double b) { return a != 0 && b != 0; })) / k;
    case Metric::inner_product:
        return sum(std::multiplies{});
    case Metric::russellrao_product:
        return (k - sum(std::multiplies{})) / k;
    case Metric::hellinger:
        return std::sqrt(std::max(0.0, 1 - sum([](double a, double b) { return std::sqrt(a * b); })));
    case Metric::kl_divergence:
        return sum([&](double a, double b) { return a * (ln(a) - ln(b)); }) / 2;
    default:
        return std::sqrt(
            sum([&](double a, double b) { return a * ln(2 * a / (a + b)) + b * ln(2 * b / (a + b)); }) / 2);
    }
}

/// The rows that the query may find, nearest first.
std::vector<std::int64_t> ranking(const DistanceProblem& problem, std::int64_t query, const Row& distances) {
    std::vector<std::int64_t> rows;
    for (std::int64_t row = 0; row < problem.n(); ++row) {
        if (!problem.filter || get(problem.filter->values, 0, query, row) != 0) {
            rows.push_back(row);
        }
    }
    const double sign = problem.metric == Metric::inner_product ? -1 : 1;
    std::ranges::stable_sort(rows, {}, [&](std::int64_t row) {
        return std::pair(std::isnan(distances[row]), std::isnan(distances[row]) ? 0 : sign * distances[row]);
    });
    return rows;
}

bool is_close(double found, double expected, double tolerance) {
    return found == expected || std::abs(found - expected) <= tolerance * std::abs(expected) ||
           (std::isnan(found) && std::isnan(expected));
}

} // namespace

DistanceJob::DistanceJob(const DistanceForm& form)
    : x(form.dtype, 1, form.m, form.k, form.x_order), y(form.dtype, 1, form.n, form.k, form.y_order),
      distances_(form.dtype == DType::f64 ? DType::f64 : DType::f32, 1, form.m,
                 form.neighbours > 0 ? form.neighbours : form.n, form.output_order),
      indices_(DType::f64, 1, form.m, form.neighbours, form.output_order) {
    fill(x, form.points, 1);
    fill(y, form.points, 2);
    for (std::int64_t column = 0; column < form.k && form.n > 0; ++column) {
        set(y.matrix, 0, form.n - 1, column, get(x.matrix, 0, 0, column));
    }
    problem = {.x = x.matrix, .y = y.matrix, .distances = distances_.matrix, .metric = form.metric, .p = 3};
    if (form.neighbours > 0) {
        problem.indices = indices_.matrix;
    }
}

void DistanceJob::on_every_kernel(
    const std::function<void(const std::string&, const std::function<void()>&)>& check) const {
    int count = 0;
    for (const DistanceCandidate& candidate : cpu::distance_candidates(problem, sets_under_test(), nullptr)) {
        if (candidate.refusal.empty()) {
            ++count;
            check(candidate.name, [&] {
                distances_.poison();
                indices_.poison();
                candidate.make()->run(problem, nullptr, nullptr);
            });
        }
    }
    EXPECT_GT(count, 0);
}

std::string DistanceJob::fault_in_row(std::int64_t row, const Row& expected) const {
    const bool whole = tilework::is_integer(problem.x.dtype) &&
                       (problem.metric == Metric::sqeuclidean || problem.metric == Metric::inner_product);
    const double farthest = problem.metric == Metric::inner_product ? -HUGE_VAL : HUGE_VAL;
    const bool wide = problem.distances.dtype == DType::f64;
    // A search rounds f64 once. The formula above loses digits of small angles.
    const double tolerance = whole             ? 0
                             : wide            ? (problem.formula().is_angular() ? 1e-6 : 1e-9)
                             : problem.indices ? 1e-6
                                               : 1e-3;
    const std::vector<std::int64_t> rows =
        problem.indices ? ranking(problem, row, expected) : std::vector<std::int64_t>{};
    for (std::int64_t column = 0; column < problem.distances.columns; ++column) {
        std::int64_t index = column;
        if (problem.indices) {
            index = column < std::ssize(rows) ? rows[column] : -1;
            if (const auto found = std::bit_cast<std::int64_t>(get(indices_.matrix, 0, row, column));
                found != index) {
                return text("neighbour ", column, " is ", found, " and not ", index);
            }
        }
        const double wanted = index < 0 ? farthest
                              : wide    ? expected[index]
                                        : static_cast<float>(expected[index]);
        if (const double found = get(problem.distances, 0, row, column);
            !is_close(found, wanted, tolerance)) {
            return text("column ", column, " is ", found, " and not ", wanted);
        }
    }
    return {};
}

void DistanceJob::expect_right() const {
    std::vector<Row> expected(problem.m());
    std::vector<Row> queries;
    queries.reserve(problem.m());
    for (std::int64_t row = 0; row < problem.m(); ++row) {
        queries.push_back(mapped_row(problem.x, row, problem.metric));
    }
    for (std::int64_t column = 0; column < problem.n(); ++column) {
        const Row other = mapped_row(problem.y, column, problem.metric);
        for (std::int64_t row = 0; row < problem.m(); ++row) {
            expected[row].push_back(distance(problem, queries[row], other));
        }
    }
    on_every_kernel([&](const std::string& kernel, const std::function<void()>& run) {
        run();
        SCOPED_TRACE(text(kernel, ", metric ", static_cast<int>(problem.metric), " of ",
                          name(problem.x.dtype), " at ", problem.m(), "×", problem.n(), "×", problem.k(),
                          " for ", problem.neighbours()));
        for (std::int64_t row = 0; row < problem.m(); ++row) {
            ASSERT_EQ(fault_in_row(row, expected[row]), "") << "in row " << row;
        }
        distances_.for_each([&](auto... at) { set(problem.distances, at..., 0); });
        const auto zeros = std::ranges::count(distances_.bytes(), 0);
        EXPECT_EQ(zeros + std::ranges::count(distances_.bytes(), 0xff), std::ssize(distances_.bytes()));
        EXPECT_EQ(zeros, bytes_of(problem.distances.dtype, problem.m() * problem.distances.columns));
    });
}

std::vector<std::vector<unsigned char>> DistanceJob::output_bytes() const {
    return {distances_.bytes(), indices_.bytes()};
}

} // namespace tilework::cpu_test
