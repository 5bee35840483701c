// The reference for a GEMM: the elements to check, their products, and the epilogue on each.
#include "verify/gemm_reference.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>

#include "arrays/elements.hpp"
#include "terminal/progress.hpp"
#include "verify/epilogue_reference.hpp"
#include "verify/product_reference.hpp"
#include "verify/sample.hpp"

namespace tilework::cli {
namespace {

/// The most multiply-adds and elements to check: a few seconds of one core, and 640 MiB.
constexpr std::int64_t max_terms = std::int64_t{2048} * 2048 * 2048;
constexpr std::int64_t max_elements = std::int64_t{4096} * 4096;

using Run = std::span<const std::int64_t>;

/// Cuts the indices into runs that fit a tile and stay within a multiple of `period`.
std::vector<Run> cut_into_runs(const Indices& indices, std::int64_t period) {
    std::vector<Run> runs;
    for (auto first = indices.begin(); first != indices.end(); first += std::ssize(runs.back())) {
        const auto last = first + std::min(reference_tile, indices.end() - first);
        runs.emplace_back(first, std::find_if(first, last, [&](std::int64_t index) {
                              return index / period != *first / period;
                          }));
    }
    return runs;
}

Lines select_lines(const Factor& factor, Run indices, std::int64_t origin) {
    Lines lines{factor, {}};
    for (const std::int64_t index : indices) {
        lines.starts.push_back(factor.line(origin + index));
    }
    return lines;
}

Dimensions batch_shape(const Tensor& a, const Tensor& b) {
    const Dimensions shape = gemm_shape(a, b);
    return Dimensions(
        std::span(shape.begin(), shape.end() - (a.rank() > 1 ? 1 : 0) - (b.rank() > 1 ? 1 : 0)));
}

Summation summation_of(DType a, DType b, bool has_block_scales, const GemmOptions& options, bool from_cpu) {
    constexpr std::int64_t promotion_terms = 128;
    Summation summation{.rounding = rounding_of(a == DType::f64 ? a : DType::f32),
                        .is_integer = is_integer(a) && is_integer(b) && !has_block_scales};
    if (a == DType::f32 && options.precision != Precision::f32) {
        // TF32 may cut each input to 11 bits. Three products of such parts keep twice as many, less one.
        summation.product_error = options.precision == Precision::tf32 ? 2 * 0x1p-10 : 4 * 0x1p-20;
    }
    if (!from_cpu && !is_wide_float(a) && !is_wide_float(b) && !is_integer(a)) {
        summation.narrow_terms =
            options.fast_accumulation ? std::numeric_limits<std::int64_t>::max() : promotion_terms;
    }
    return summation;
}

Expression activate(Activation activation, const Expression& x) {
    switch (activation) {
    case Activation::relu:
        return relu(x);
    case Activation::gelu:
        return gelu(x);
    case Activation::gelu_tanh:
        return gelu_tanh(x);
    case Activation::silu:
        return silu(x);
    case Activation::sigmoid:
        return sigmoid(x);
    case Activation::tanh:
        return tanh(x);
    case Activation::none:
        break;
    }
    return x;
}

/// What the activation is applied to.
Expression linear_part(const GemmOptions& options) {
    Expression sum = options.alpha == 1 ? acc : options.alpha * acc;
    if (options.c && options.beta != 0) {
        sum = sum + options.beta * Expression(*options.c);
    }
    return options.bias ? sum + *options.bias : sum;
}

Expression times(const Expression& x, const Scale& scale) {
    if (scale.tensor) {
        return x * *scale.tensor;
    }
    return scale.number == 1 ? x : x * scale.number;
}

/// The rows of D are counted through the whole batch.
class GemmModel {
public:
    GemmModel(const Tensor& a, const Tensor& b, DType output, const GemmOptions& options, bool from_cpu)
        : batch_(batch_shape(a, b)), a_(Factor::rows_of(a, options.scale_a, batch_)),
          b_(Factor::columns_of(b, options.scale_b, batch_)), product_shape_(gemm_shape(a, b)),
          output_shape_(gemm_shape(a, b, options.gated)), output_(output), gated_(options.gated),
          summation_(summation_of(a.dtype(), b.dtype(), a_.has_block_scales() || b_.has_block_scales(),
                                  options, from_cpu)),
          working_(output == DType::f64 || output == DType::i32 ? rounding_of(DType::f64)
                                                                : summation_.rounding),
          epilogue_(full_epilogue(options)), linear_(linear_part(options)),
          last_step_(times(acc, options.scale_d)) {
        if (summation_.is_integer) {
            summation_.rounding = working_;
        }
    }

    [[nodiscard]] std::int64_t rows() const {
        return std::accumulate(batch_.begin(), batch_.end(), a_.lines(), std::multiplies{});
    }
    [[nodiscard]] std::int64_t columns() const { return gated_ ? b_.lines() / 2 : b_.lines(); }
    [[nodiscard]] std::int64_t terms_per_element() const { return gated_ ? 2 * a_.k() : a_.k(); }
    [[nodiscard]] std::int64_t rows_with_one_b() const { return b_.is_shared() ? rows() : a_.lines(); }

    /// In row-major order. The rows must have one B.
    [[nodiscard]] std::vector<Estimate> tile(Run rows, Run columns) const {
        std::vector<Estimate> results = evaluated(epilogue_, rows, columns, 0);
        const std::vector<Estimate> gates =
            gated_ ? evaluated(linear_, rows, columns, this->columns()) : std::vector<Estimate>{};
        for (std::size_t index = 0; index < results.size(); ++index) {
            const Estimate result = gated_ ? multiplied(results[index], gates[index]) : results[index];
            const std::int64_t position =
                rows[index / columns.size()] * this->columns() + columns[index % columns.size()];
            results[index] =
                evaluate(last_step_, {output_shape_, position, result}, working_).stored_as(output_);
        }
        return results;
    }

private:
    [[nodiscard]] Estimate multiplied(const Estimate& x, const Estimate& y) const {
        return apply(detail::Operation::multiply, x, y, working_);
    }

    /// The expression of the scaled product, at columns that count from `origin`.
    [[nodiscard]] std::vector<Estimate> evaluated(const Expression& expression, Run rows, Run columns,
                                                  std::int64_t origin) const {
        const Lines of_a = select_lines(a_, rows, 0);
        const Lines of_b = select_lines(b_, columns, rows.front() / a_.lines() * b_.lines() + origin);
        std::vector<Estimate> values = multiply_lines(of_a, of_b, summation_);
        for (std::size_t index = 0; index < values.size(); ++index) {
            const std::size_t row = index / columns.size();
            const std::size_t column = index % columns.size();
            Estimate product = values[index];
            for (const double scale : {a_.scale(of_a.starts[row]), b_.scale(of_b.starts[column])}) {
                product = scale == 1 ? product : multiplied(product, Estimate::given(scale, working_));
            }
            const std::int64_t position = rows[row] * b_.lines() + origin + columns[column];
            values[index] = evaluate(expression, {product_shape_, position, product}, working_);
        }
        return values;
    }

    Dimensions batch_;
    Factor a_;
    Factor b_;
    Dimensions product_shape_;
    Dimensions output_shape_;
    DType output_;
    bool gated_;
    Summation summation_;
    /// Of the epilogue's steps.
    Rounding working_;
    Expression epilogue_;
    Expression linear_;
    Expression last_step_;
};

} // namespace

Expression full_epilogue(const GemmOptions& options) {
    return options.epilogue.node() != nullptr ? options.epilogue
                                              : activate(options.activation, linear_part(options));
}

Reference gemm_reference(const Tensor& a, const Tensor& b, DType output, const GemmOptions& options,
                         bool from_cpu) {
    const GemmModel model(a, b, output, options, from_cpu);
    const Grid grid =
        choose_grid(model.rows(), model.columns(),
                    std::min(max_elements, max_terms / std::max<std::int64_t>(model.terms_per_element(), 1)));
    const std::vector<Run> row_runs = cut_into_runs(grid.rows, model.rows_with_one_b());
    const std::vector<Run> column_runs = cut_into_runs(grid.columns, model.columns());
    const std::size_t tiles = row_runs.size() * column_runs.size();

    Reference reference{std::vector<Expectation>(grid.rows.size() * grid.columns.size()), grid.coverage};
    Progress progress("computing the f64 reference", static_cast<std::int64_t>(tiles));
#pragma omp parallel for schedule(dynamic)
    for (std::size_t tile = 0; tile < tiles; ++tile) {
        const Run rows = row_runs[tile / column_runs.size()];
        const Run columns = column_runs[tile % column_runs.size()];
        const std::vector<Estimate> results = model.tile(rows, columns);
        auto result = results.begin();
        for (const std::int64_t& row : rows) {
            auto slot = reference.elements.begin() + (&row - grid.rows.data()) * std::ssize(grid.columns) +
                        (columns.data() - grid.columns.data());
            for (const std::int64_t column : columns) {
                *slot++ = {row * model.columns() + column, *result++};
            }
        }
        progress.advance();
    }
    return reference;
}

} // namespace tilework::cli
