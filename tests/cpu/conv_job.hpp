// A convolution as the back end is given it, and its exact result on every kernel.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "cpu/array.hpp"
#include "ops/conv/problem.hpp"

namespace tilework::cpu_test {

enum class Arrangement : std::uint8_t {
    channels_first,
    channels_last,
    items_last,
    pitched,
    reversed_with_gaps
};

struct ConvForm {
    detail::Direction direction = detail::Direction::forward;
    /// Of the first input and of the second.
    DType first = DType::f32;
    DType second = first;
    std::int64_t groups = 1;
    std::int64_t images = 2;
    /// In each group, of x and of y.
    std::int64_t channels = 5;
    std::int64_t filters = 7;
    detail::Spatial pixels = {1, 6, 9};
    detail::Spatial taps = {1, 3, 3};
    detail::Geometry geometry = {.padding = {0, 1, 1}};
    Arrangement x = Arrangement::channels_last;
    Arrangement w = x;
    Arrangement y = x;
};

/// It starts without an epilogue, and with the accumulator's type. Its numbers are small, so all sums are
/// exact.
class ConvJob {
public:
    using Run = std::function<std::vector<unsigned char>()>;

    explicit ConvJob(const ConvForm& form);

    /// relu(sums + a bias) + a residual that lies the other way + the output's old values.
    void add_epilogue();
    /// Sums then depend on their order.
    void fill_with_fractions() const;
    static void fill(const detail::Grid& grid, double value);

    /// The name and the notes of the portable kernel that the cost model prefers.
    [[nodiscard]] std::vector<std::string> portable_plan() const;

    /// Calls `check` for each kernel that applies. `run` runs it, and returns the output with the poison
    /// around it.
    void on_every_kernel(const std::function<void(const std::string& kernel, const Run& run)>& check) const;
    /// Compares with a reference in f64, and returns the kernels' names.
    std::set<std::string> expect_exact() const; // NOLINT(modernize-use-nodiscard)

    detail::ConvProblem problem;

private:
    /// Filled with whole numbers.
    detail::Grid make_grid(DType dtype, const std::array<std::int64_t, detail::Grid::rank>& extents,
                           Arrangement arrangement);
    void reset_output() const;
    void write_reference() const;

    ConvForm form_;
    /// Those of x, w and y, then of the operands.
    std::vector<Array> memory_;
    std::size_t output_;
};

} // namespace tilework::cpu_test
