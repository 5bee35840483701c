// A problem of distances or neighbours as the back end is given it, and its check on every kernel.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cpu/array.hpp"
#include "ops/distance/problem.hpp"

namespace tilework::cpu_test {

enum class Points : std::uint8_t {
    /// Above 0, with all of a type's digits.
    spread,
    /// Whole numbers from 0 to 2, whose distances are often equal.
    coarse,
    /// Each is near one of a few far centres, and so near some rows of the other matrix.
    clustered,
    /// All are near one far centre.
    far,
};

struct DistanceForm {
    Metric metric = Metric::euclidean;
    DType dtype = DType::f32;
    Points points = Points::spread;
    std::int64_t m = 7;
    std::int64_t n = 83;
    std::int64_t k = 37;
    /// 0 for pairwise distances.
    std::int64_t neighbours = 0;
    Order x_order = Order::rows;
    Order y_order = Order::rows;
    Order output_order = Order::rows;
};

/// The first row of x is also the last of y.
class DistanceJob {
public:
    explicit DistanceJob(const DistanceForm& form);

    /// Calls `check` for each kernel that applies. `run` runs that kernel on poisoned outputs.
    void on_every_kernel(
        const std::function<void(const std::string& kernel, const std::function<void()>& run)>& check) const;
    /// Compares with the metric's formula, and checks the poison around the distances.
    void expect_right() const;
    [[nodiscard]] std::vector<std::vector<unsigned char>> output_bytes() const;

    Array x;
    Array y;
    detail::DistanceProblem problem;

private:
    [[nodiscard]] std::string fault_in_row(std::int64_t row, const std::vector<double>& expected) const;

    Array distances_;
    /// Array has no i64, so these are the bits of f64.
    Array indices_;
};

} // namespace tilework::cpu_test
