// The reference for a convolution: each direction as sums of products, taken from its definition.
#include "verify/conv_reference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "arrays/elements.hpp"
#include "conv/choices.hpp"
#include "verify/epilogue_reference.hpp"
#include "verify/gemm_reference.hpp"
#include "verify/product_reference.hpp"

namespace tilework::cli {
namespace {

/// The most multiply-adds and elements to check: a second or two of one core, and 160 MiB.
constexpr std::int64_t max_conv_terms = std::int64_t{1} << 31;
constexpr std::int64_t max_conv_elements = std::int64_t{1} << 22;
/// Finding a pixel costs as much as this many multiply-adds, which shows if few columns share it.
constexpr std::int64_t cost_of_pixel = 16;

constexpr int most_axes = 3;
using Point = std::array<std::int64_t, most_axes>;

/// Images or filters: two outer axes, and three of pixels or taps.
struct Volume {
    Tensor tensor;
    std::array<std::int64_t, 2> outer = {1, 1};
    std::array<std::int64_t, 2> outer_strides = {};
    Point extents = {1, 1, 1};
    Point strides = {};

    Volume(const Tensor& whole, int axes) : tensor(whole) {
        for (int axis = 0; axis < whole.rank(); ++axis) {
            const int spatial = axis - (whole.rank() - axes);
            (spatial < 0 ? outer[2 + spatial] : extents[spatial]) = whole.shape()[axis];
            (spatial < 0 ? outer_strides[2 + spatial] : strides[spatial]) = whole.strides()[axis];
        }
    }

    [[nodiscard]] std::int64_t points() const { return extents[0] * extents[1] * extents[2]; }

    [[nodiscard]] Point point(std::int64_t index) const {
        return {index / extents[2] / extents[1], index / extents[2] % extents[1], index % extents[2]};
    }

    [[nodiscard]] bool holds(const Point& at) const {
        return at[0] >= 0 && at[0] < extents[0] && at[1] >= 0 && at[1] < extents[1] && at[2] >= 0 &&
               at[2] < extents[2];
    }

    [[nodiscard]] double at(std::int64_t first, std::int64_t second, const Point& at) const {
        return load(tensor, first * outer_strides[0] + second * outer_strides[1] + at[0] * strides[0] +
                                at[1] * strides[1] + at[2] * strides[2]);
    }
};

/// A plain convolution joins pixel p of its y to pixel p · stride + tap · dilation − padding of its x. A
/// transposed one has the same joins, with the names of x and y exchanged, so each call gives one of the
/// three tensors of a plain convolution from the other two.
///
/// A row is one of the output's points in an image, or for w in an input channel of a group. A column is a
/// channel of the output, or for w one of y's. A term is a point of `dense_`, and a channel or for w an
/// image.
class ConvModel {
public:
    explicit ConvModel(const ConvCall& call)
        : axes_((call.direction == Direction::backward_weight ? call.output : call.second).rank() - 2),
          gives_(plain_direction(call)), windowed_(reads_x_second(call) ? call.second : call.first, axes_),
          dense_(reads_x_second(call) ? call.first : call.second, axes_), output_(call.output, axes_),
          columns_in_group_(columns() / call.options.groups),
          depth_(gives_w() ? dense_.outer[0] : windowed_.outer[1] / call.options.groups),
          summation_(summation_of(call.first.dtype(), call.second.dtype(), call.output.dtype(), false,
                                  {.precision = call.options.precision}, false)),
          working_(working_rounding(call.first.dtype(), call.output.dtype())), bias_(call.options.bias),
          epilogue_(
              full_epilogue({.activation = call.options.activation, .epilogue = call.options.epilogue})) {
        for (int axis = 0; axis < axes_; ++axis) {
            stride_[axis] = along(call.options.stride, axis, 1);
            dilation_[axis] = along(call.options.dilation, axis, 1);
            padding_[axis] = along(call.options.padding, axis, 0);
        }
    }

    [[nodiscard]] std::int64_t rows() const { return output_.outer[gives_w() ? 1 : 0] * output_.points(); }
    [[nodiscard]] std::int64_t columns() const { return output_.outer[gives_w() ? 0 : 1]; }
    [[nodiscard]] std::int64_t columns_in_group() const { return columns_in_group_; }
    [[nodiscard]] std::int64_t terms() const { return dense_.points() * depth_; }

    /// The columns must be of one group.
    [[nodiscard]] std::vector<Expectation> tile(Run row_run, Run column_run) const {
        const std::int64_t group = column_run.front() / columns_in_group_;
        std::vector<Row> rows;
        for (const std::int64_t row : row_run) {
            rows.push_back({row / output_.points(), output_.point(row % output_.points())});
        }
        std::array<std::int64_t, reference_tile> misses{};
        std::array<bool, reference_tile> all_finite{};
        all_finite.fill(true);
        const auto of_rows = [&](std::int64_t term, double* values) {
            gather_rows(rows, group, term, values, misses.data());
        };
        const auto of_columns = [&](std::int64_t term, double* values) {
            gather_columns(column_run, group, term, values);
            for (std::size_t column = 0; column < column_run.size(); ++column) {
                all_finite[column] = all_finite[column] && std::isfinite(values[column]);
            }
        };
        const std::vector<Estimate> sums =
            multiply_lines({std::ssize(rows), terms(), of_rows, misses.data()},
                           {std::ssize(column_run), terms(), of_columns}, summation_);

        // A kernel may multiply by the zeros outside an image or skip them, which an infinity tells apart.
        constexpr double infinity = std::numeric_limits<double>::infinity();
        constexpr Estimate anything{0, -infinity, infinity, true};
        std::vector<Expectation> results;
        results.reserve(sums.size());
        for (std::size_t index = 0; index < sums.size(); ++index) {
            const std::size_t row = index / column_run.size();
            const std::size_t column = index % column_run.size();
            const bool is_open = misses[row] > 0 && !all_finite[column];
            results.push_back(finished(row_run[row], column_run[column], is_open ? anything : sums[index]));
        }
        return results;
    }

private:
    struct Row {
        std::int64_t outer;
        Point point;
    };

    static Direction plain_direction(const ConvCall& call) {
        if (!call.options.transposed || call.direction == Direction::backward_weight) {
            return call.direction;
        }
        return call.direction == Direction::forward ? Direction::backward_data : Direction::forward;
    }

    static bool reads_x_second(const ConvCall& call) {
        return call.direction == Direction::backward_weight && !call.options.transposed;
    }

    [[nodiscard]] bool gives_w() const { return gives_ == Direction::backward_weight; }

    /// The pixel of `windowed_` that joins a point of the output and one of `dense_`. It may lie outside.
    [[nodiscard]] Point joining(const Point& own, const Point& other) const {
        Point pixel{};
        for (int axis = 0; axis < axes_; ++axis) {
            if (gives_ == Direction::backward_data) {
                const std::int64_t reach = own[axis] + padding_[axis] - other[axis] * dilation_[axis];
                pixel[axis] = reach % stride_[axis] == 0 ? reach / stride_[axis] : -1;
            } else {
                pixel[axis] = (gives_w() ? other : own)[axis] * stride_[axis] +
                              (gives_w() ? own : other)[axis] * dilation_[axis] - padding_[axis];
            }
        }
        return pixel;
    }

    /// Adds 1 to `misses` for each row whose pixel is outside the image.
    void gather_rows(const std::vector<Row>& rows, std::int64_t group, std::int64_t term, double* values,
                     std::int64_t* misses) const {
        const Point other = dense_.point(term / depth_);
        const std::int64_t inner = term % depth_;
        for (const Row& row : rows) {
            const Point pixel = joining(row.point, other);
            if (!windowed_.holds(pixel)) {
                ++misses[&row - rows.data()];
                *values++ = 0;
            } else {
                *values++ = gives_w() ? windowed_.at(inner, group * output_.outer[1] + row.outer, pixel)
                                      : windowed_.at(row.outer, group * depth_ + inner, pixel);
            }
        }
    }

    void gather_columns(Run columns, std::int64_t group, std::int64_t term, double* values) const {
        const Point point = dense_.point(term / depth_);
        const std::int64_t inner = term % depth_;
        for (const std::int64_t column : columns) {
            *values++ = gives_ == Direction::forward ? dense_.at(column, inner, point)
                        : gives_w()
                            ? dense_.at(inner, column, point)
                            : dense_.at(group * depth_ + inner, column - group * columns_in_group_, point);
        }
    }

    [[nodiscard]] Expectation finished(std::int64_t row, std::int64_t column, Estimate sum) const {
        const std::int64_t points = output_.points();
        const std::int64_t position =
            gives_w() ? column * rows() + row : (row / points * columns() + column) * points + row % points;
        if (bias_) {
            const Estimate bias = Estimate::given(load(*bias_, column * bias_->strides()[0]), working_);
            sum = apply(detail::Operation::add, sum, bias, working_);
        }
        const Tensor& output = output_.tensor;
        return {position,
                evaluate(epilogue_, {output.shape(), position, sum}, working_).stored_as(output.dtype())};
    }

    int axes_;
    Direction gives_;
    /// The input whose pixels the terms may miss, and the other.
    Volume windowed_;
    Volume dense_;
    Volume output_;
    std::int64_t columns_in_group_;
    /// The terms for each point of `dense_`.
    std::int64_t depth_;
    Point stride_ = {};
    Point dilation_ = {};
    Point padding_ = {};
    Summation summation_;
    Rounding working_;
    std::optional<Tensor> bias_;
    Expression epilogue_;
};

} // namespace

Reference conv_reference(const ConvCall& call) {
    const ConvModel model(call);
    const bool shares_pixels = call.options.groups == 1 && model.columns() >= cost_of_pixel;
    const std::int64_t cost = std::max<std::int64_t>(model.terms(), 1) * (shares_pixels ? 1 : cost_of_pixel);
    const SampleGrid grid =
        choose_grid(model.rows(), model.columns(), std::min(max_conv_elements, max_conv_terms / cost));
    return reference_by_tiles(grid, model.rows(), model.columns_in_group(),
                              [&](Run rows, Run columns) { return model.tile(rows, columns); });
}

} // namespace tilework::cli
