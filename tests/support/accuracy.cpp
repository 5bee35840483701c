// References in long double, and the bounds that docs/epilogues.md publishes.
#include "support/accuracy.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>
#include <stdexcept>

#include "support/numbers.hpp"

namespace tilework::test {
namespace {

long double logistic(long double x) {
    return 1 / (1 + std::exp(-x));
}

/// x · gate, where a closed gate wins over an infinite x.
long double gated(long double x, long double gate) {
    return gate == 0 ? 0 : x * gate;
}

long double exact_gelu(long double x) {
    return gated(x, std::erfc(-x / std::numbers::sqrt2_v<long double>) / 2);
}

long double exact_gelu_tanh(long double x) {
    const long double u = std::sqrt(2 / std::numbers::pi_v<long double>) * (x + 0.044715L * x * x * x);
    return gated(x, logistic(2 * u));
}

long double logistic_slope(long double x) {
    return logistic(x) * logistic(-x);
}

long double exact_gelu_grad(long double x) {
    const long double density = std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi_v<long double>);
    return std::erfc(-x / std::numbers::sqrt2_v<long double>) / 2 + gated(x, density);
}

long double exact_gelu_tanh_grad(long double x) {
    const long double factor = std::sqrt(8 / std::numbers::pi_v<long double>);
    const long double v = factor * (x + 0.044715L * x * x * x);
    return logistic(v) + gated(x * factor * (1 + 3 * 0.044715L * x * x), logistic_slope(v));
}

/// These derivatives cross 0 at a negative x, where their two terms cancel.
double crossing(DType dtype, double x) {
    return x < 0 ? epsilon(dtype) : 0;
}

/// What x (1 + erf) / 2, the usual formula, loses for negative x even if erf is correctly rounded.
double cancellation(DType dtype, double x) {
    return x < 0 ? -x * epsilon(dtype) / 8 : 0;
}

/// Where sigmoid(x) is subnormal it may count as 0.
double flushed_gate(DType dtype, double x) {
    return logistic(x) < smallest_normal(dtype) ? static_cast<double>(-x * logistic(x)) : 0;
}

/// The error beyond the allowance, in ulp of the right result.
double error_in_ulps(const Accuracy& accuracy, DType dtype, double x, double result) {
    const long double exact = accuracy.reference(x);
    const double nearest = rounded(dtype, static_cast<double>(exact));
    if (!std::isfinite(x) || !std::isfinite(nearest) || !std::isfinite(result)) {
        return result == nearest || (std::isnan(result) && std::isnan(nearest)) ? 0 : infinity;
    }
    return static_cast<double>((std::abs(result - exact) - accuracy.allowance(dtype, x)) /
                               spacing(dtype, nearest));
}

} // namespace

const std::vector<Accuracy>& accuracies() {
    static const std::vector<Accuracy> table = {
        {"abs", [](long double x) { return std::abs(x); }, 0},
        {"relu", [](long double x) { return x < 0 ? 0 : x; }, 0},
        {"sqrt", [](long double x) { return std::sqrt(x); }, 0.5},
        {"rsqrt", [](long double x) { return 1 / std::sqrt(x); }, 2},
        {"exp", [](long double x) { return std::exp(x); }, 2},
        {"log", [](long double x) { return std::log(x); }, 2},
        {"erf", [](long double x) { return std::erf(x); }, 3},
        {"tanh", [](long double x) { return std::tanh(x); }, 4},
        {"sigmoid", logistic, 4},
        // A GPU's exp2 may be 2 ulp out, which is 4 ulp of a result at the other end of its binade.
        {"silu", [](long double x) { return gated(x, logistic(x)); }, 8, flushed_gate},
        {"gelu", exact_gelu, 8, cancellation},
        {"gelu_tanh", exact_gelu_tanh, 8, cancellation},
        {"relu_grad", [](long double x) { return std::isnan(x) ? x : (x > 0 ? 1 : 0); }, 0},
        {"sigmoid_grad", logistic_slope, 8},
        {"tanh_grad", [](long double x) { return 1 / (std::cosh(x) * std::cosh(x)); }, 8},
        {"silu_grad", [](long double x) { return logistic(x) + gated(x, logistic_slope(x)); }, 8, crossing},
        {"gelu_grad", exact_gelu_grad, 8, crossing},
        {"gelu_tanh_grad", exact_gelu_tanh_grad, 8, crossing},
    };
    return table;
}

const Accuracy& accuracy_of(const std::string& name) {
    const auto found = std::ranges::find(accuracies(), name, &Accuracy::name);
    if (found == accuracies().end()) {
        throw std::logic_error("no accuracy is stated for " + name);
    }
    return *found;
}

std::vector<double> sample_arguments(DType dtype, int count) {
    std::vector<double> arguments;
    for (const double x :
         {0.0, spacing(dtype, 0), smallest_normal(dtype), 1.0, largest(dtype), infinity, not_a_number}) {
        arguments.insert(arguments.end(), {x, -x});
    }
    std::mt19937_64 random(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat.
    std::uniform_real_distribution<double> unit(-1, 1);
    const std::array reaches = {1.5, 4.0, 16.0, -1.25 * std::log(smallest_normal(dtype))};
    while (std::ssize(arguments) < count) {
        arguments.push_back(decode(dtype, random()));
        for (const double reach : reaches) {
            arguments.push_back(rounded(dtype, reach * unit(random)));
        }
    }
    arguments.resize(count);
    return arguments;
}

testing::AssertionResult is_accurate(const Accuracy& accuracy, DType dtype, std::span<const double> arguments,
                                     std::span<const double> results) {
    double worst = 0;
    std::size_t where = 0;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        const double error = error_in_ulps(accuracy, dtype, arguments[i], results[i]);
        if (error > worst) {
            worst = error;
            where = i;
        }
    }
    testing::Test::RecordProperty(accuracy.name + "_" + std::string(name(dtype)) + "_ulps",
                                  std::to_string(worst));
    if (worst <= accuracy.ulps) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << accuracy.name << "(" << arguments[where] << ") in " << name(dtype) << " is " << results[where]
           << ", not " << accuracy.reference(arguments[where]) << ": " << worst << " ulp where "
           << accuracy.ulps << " are allowed";
}

} // namespace tilework::test
