// The reference for a GEMM: the elements to check, their products, and the epilogue on each.
#include "verify/gemm_reference.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "verify/epilogue_reference.hpp"
#include "verify/factor.hpp"
#include "verify/product_reference.hpp"
#include "verify/sample.hpp"

namespace tilework::cli {
namespace {

/// The most multiply-adds and elements to check: a few seconds of one core, and 640 MiB.
constexpr std::int64_t max_terms = std::int64_t{2048} * 2048 * 2048;
constexpr std::int64_t max_elements = std::int64_t{4096} * 4096;

using Starts = std::vector<Factor::Line>;

Starts starts_of(const Factor& factor, Run indices, std::int64_t origin) {
    Starts starts;
    for (const std::int64_t index : indices) {
        starts.push_back(factor.line(origin + index));
    }
    return starts;
}

Lines lines_at(const Factor& factor, const Starts& starts) {
    return {std::ssize(starts), factor.k(), [&factor, &starts](std::int64_t term, double* values) {
                for (const Factor::Line& start : starts) {
                    *values++ = factor.term(start, term);
                }
            }};
}

Dimensions batch_shape(const Tensor& a, const Tensor& b) {
    const Dimensions shape = gemm_shape(a, b);
    return Dimensions(
        std::span(shape.begin(), shape.end() - (a.rank() > 1 ? 1 : 0) - (b.rank() > 1 ? 1 : 0)));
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
          summation_(summation_of(a.dtype(), b.dtype(), output,
                                  a_.has_block_scales() || b_.has_block_scales(), options, from_cpu)),
          working_(working_rounding(a.dtype(), output)), epilogue_(full_epilogue(options)),
          linear_(linear_part(options)), last_step_(times(acc, options.scale_d)) {}

    [[nodiscard]] std::int64_t rows() const {
        return std::accumulate(batch_.begin(), batch_.end(), a_.lines(), std::multiplies{});
    }
    [[nodiscard]] std::int64_t columns() const { return gated_ ? b_.lines() / 2 : b_.lines(); }
    [[nodiscard]] std::int64_t terms_per_element() const { return gated_ ? 2 * a_.k() : a_.k(); }
    [[nodiscard]] std::int64_t rows_with_one_b() const { return b_.is_shared() ? rows() : a_.lines(); }

    /// In row-major order. The rows must have one B.
    [[nodiscard]] std::vector<Expectation> tile(Run rows, Run columns) const {
        const std::vector<Estimate> values = evaluated(epilogue_, rows, columns, 0);
        const std::vector<Estimate> gates =
            gated_ ? evaluated(linear_, rows, columns, this->columns()) : std::vector<Estimate>{};
        std::vector<Expectation> results(values.size());
        for (std::size_t index = 0; index < values.size(); ++index) {
            const Estimate result = gated_ ? multiplied(values[index], gates[index]) : values[index];
            const std::int64_t position =
                rows[index / columns.size()] * this->columns() + columns[index % columns.size()];
            results[index] = {
                position,
                evaluate(last_step_, {output_shape_, position, result}, working_).stored_as(output_)};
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
        const Starts of_a = starts_of(a_, rows, 0);
        const Starts of_b = starts_of(b_, columns, rows.front() / a_.lines() * b_.lines() + origin);
        std::vector<Estimate> values = multiply_lines(lines_at(a_, of_a), lines_at(b_, of_b), summation_);
        for (std::size_t index = 0; index < values.size(); ++index) {
            const std::size_t row = index / columns.size();
            const std::size_t column = index % columns.size();
            Estimate product = values[index];
            for (const double scale : {a_.scale(of_a[row]), b_.scale(of_b[column])}) {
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
    const SampleGrid grid =
        choose_grid(model.rows(), model.columns(),
                    std::min(max_elements, max_terms / std::max<std::int64_t>(model.terms_per_element(), 1)));
    return reference_by_tiles(grid, model.rows_with_one_b(), model.columns(),
                              [&](Run rows, Run columns) { return model.tile(rows, columns); });
}

} // namespace tilework::cli
