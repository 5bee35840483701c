// Finds the product in a convolution with one tap.
#include "ops/conv/problem.hpp"
#include "ops/tensor_checks.hpp"

namespace tilework::detail {
namespace {

/// A batch of smaller matrices would leave most of each tile empty.
constexpr std::int64_t fewest_pixels_in_a_matrix = 48;
constexpr std::int64_t fewest_channels_in_a_group = 8;

/// The pixels of x that the one tap reads, if all are inside it.
std::optional<Grid> pixels_under_the_tap(const ConvProblem& problem) {
    Grid x = problem.x;
    for (std::size_t spatial = 0; spatial < spatial_axes; ++spatial) {
        const std::size_t axis = Grid::depth + spatial;
        const std::int64_t first = -problem.geometry.padding[spatial];
        const std::int64_t step = problem.geometry.stride[spatial];
        if (first < 0 || first + (problem.y.extents[axis] - 1) * step >= x.extents[axis]) {
            return std::nullopt;
        }
        x = slice(x, axis, first, problem.y.extents[axis], step);
    }
    return x;
}

/// With these axes of the images as the batch, and as the pixels of a matrix.
std::optional<GemmProblem> product_over(const ConvProblem& problem, const Grid& x, Axes batch, Axes pixels) {
    bool fits = true;
    const auto checked = [&](const std::optional<Matrix>& matrix) {
        fits = fits && matrix;
        return matrix.value_or(Matrix{});
    };
    const auto of_images = [&](const Grid& grid) {
        return checked(as_matrix(grid, batch, pixels, {Grid::channel}));
    };
    const auto of_filters = [&](const Grid& grid) {
        return checked(as_matrix(grid, {Grid::group}, {Grid::item}, {Grid::channel}));
    };
    const bool is_forward = problem.direction == Direction::forward;
    GemmProblem product{.a = is_forward ? of_images(x) : transposed(of_images(problem.y)),
                        .b = is_forward ? transposed(of_filters(problem.w)) : of_images(x),
                        .d = is_forward ? of_images(problem.y) : of_filters(problem.w),
                        .epilogue = problem.epilogue,
                        .memory = problem.memory,
                        .precision = problem.precision};
    product.b.batches = product.d.batches;
    for (std::size_t index = 0; index < problem.operands.size(); ++index) {
        const Grid& operand = problem.operands[index];
        product.epilogue.operands[index] = is_forward ? of_images(operand) : of_filters(operand);
    }
    if (!fits) {
        return std::nullopt;
    }
    return is_better_transposed(product.d) ? transposed(product) : product;
}

} // namespace

std::optional<GemmProblem> as_gemm(const ConvProblem& problem) {
    const Grid& w = problem.w;
    if (w.points() != 1 || problem.has_no_terms() ||
        (w.groups() > 1 && std::min(w.items(), w.channels()) < fewest_channels_in_a_group)) {
        return std::nullopt;
    }
    if (problem.direction == Direction::backward_data) {
        return problem.geometry.stride == Geometry{}.stride ? as_gemm(phases_of(problem).front())
                                                            : std::nullopt;
    }
    const std::optional<Grid> x = pixels_under_the_tap(problem);
    if (!x) {
        return std::nullopt;
    }
    using enum Grid::Axis;
    if (auto product = product_over(problem, *x, {group}, {item, depth, height, width})) {
        return product;
    }
    if (problem.direction == Direction::forward && w.groups() == 1 &&
        x->points() >= fewest_pixels_in_a_matrix) {
        return product_over(problem, *x, {item}, {depth, height, width});
    }
    return std::nullopt;
}

} // namespace tilework::detail
