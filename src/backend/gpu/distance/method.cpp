// Chooses a metric's types, and writes its epilogues.
#include "backend/gpu/distance/method.hpp"

#include <algorithm>
#include <limits>

#include "backend/gpu/operand_path.hpp"
#include "core/program_builder.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::Ending;
using kernel::RowMap;

/// The product of two bytes, or the square of their difference.
constexpr double largest_integer_product = 255 * 255;

/// A matrix unit cuts off each product that it adds, and its sum after every few. FMA rounds once for each.
constexpr double roundings_per_product = 1.25;
/// For the norms, tf32x3's terms and the epilogue.
constexpr double other_roundings = 32;
/// No mainloop's block of K is shallower.
constexpr double least_block_depth = 32;

/// Sums are made in blocks if entries up to this share of their norms would otherwise be in doubt.
constexpr double largest_doubtful_share = 1.0 / 16;

/// The sink doubts a little more than the repair, so that rounding cannot make them disagree.
constexpr double sink_caution = 1.02;

/// Builds a program a step at a time.
class Steps {
public:
    explicit Steps(GemmProblem& problem) : program_(problem.epilogue), d_(problem.d) {}

    int operator()(Operation operation, int x, int y = 0) const { return append(program_, operation, x, y); }
    [[nodiscard]] int number(double value) const { return append_constant(program_, value); }
    [[nodiscard]] int times(int step, double factor) const {
        return (*this)(Operation::multiply, step, number(factor));
    }
    [[nodiscard]] int from(double value, int step) const {
        return (*this)(Operation::subtract, number(value), step);
    }

    [[nodiscard]] int by_row(void* data) const {
        return append_operand(program_, {data, program_.real, measure_room(d_.rows), d_.columns, 1, 0});
    }
    [[nodiscard]] int by_column(void* data) const {
        return append_operand(program_, {data, program_.real, d_.rows, measure_room(d_.columns), 0, 1});
    }

private:
    Program& program_;
    const Matrix& d_;
};

/// The accumulator is the first step.
constexpr int product_step = 0;

void add_ending(const Steps& step, const DistanceProblem& problem, int total) {
    using enum Operation;
    const auto k = static_cast<double>(problem.k());
    switch (problem.formula().ending) {
    case Ending::root:
        step(sqrt, total);
        break;
    case Ending::half:
        std::ignore = step.times(total, 0.5);
        break;
    case Ending::root_of_half:
        step(sqrt, step.times(total, 0.5));
        break;
    case Ending::pth_root:
        step(exp, step.times(step(log, total), 1 / problem.p));
        break;
    case Ending::mean:
        step(divide, total, step.number(k));
        break;
    case Ending::complement_of_mean: {
        const int count = step.number(k);
        step(divide, step(subtract, count, total), count);
        break;
    }
    case Ending::root_of_complement:
        step(sqrt, step(relu, step.from(1, total)));
        break;
    case Ending::none:
        break;
    }
}

/// An estimate and one step of Newton's method, without the branches that a true root needs for 0, subnormals
/// and infinity. Entries like those are in doubt anyway.
void add_quick_root(const Steps& step, int total) {
    using enum Operation;
    const int inverse = step(rsqrt, total);
    const int estimate = step(multiply, total, inverse);
    const int residual = step(subtract, total, step(multiply, estimate, estimate));
    step(add, estimate, step(multiply, residual, step.times(inverse, 0.5)));
}

} // namespace

Method::Method(const kernel::Target& target, const DistanceProblem& problem, bool is_direct)
    : formula(problem.formula()), direct(is_direct), real(problem.real()) {
    const bool maps = formula.map != RowMap::none && (formula.map != RowMap::unit || direct);
    const bool of_integers = is_integer(problem.x.dtype) && !maps;
    const double largest_sum = largest_integer_product * static_cast<double>(problem.k());
    const bool would_wrap = of_integers && !direct && largest_sum > std::numeric_limits<std::int32_t>::max();
    const bool is_exact = of_integers && formula.cancels() && !formula.is_angular() && !problem.indices;
    if (would_wrap || (is_exact && 2 * largest_sum > 0x1p24)) {
        real = DType::f64;
    }
    // With K = 0 the copy is a few columns of zeros.
    copies = maps || would_wrap || problem.k() == 0 ||
             (direct && real == DType::f64 && problem.x.dtype != DType::f64);
    is_checked = measures() && !is_exact;
    has_quick_root = is_checked && formula.ending == Ending::root && real == DType::f32 &&
                     target.family.vendor == kernel::Vendor::nvidia;
    const bool in_terms = (copies || problem.x.dtype == DType::f32) &&
                          problem.precision == Precision::tf32x3 &&
                          target.instructions.tf32 != kernel::Instruction::none;
    const Route plain{.precision = in_terms ? Precision::tf32x3 : Precision::f32};
    sums_in_blocks = is_checked && real == DType::f32 &&
                     least_trusted(problem, error(problem, plain)).share > largest_doubtful_share;
}

Matrix Method::prepared(const Matrix& rows, void* data) const {
    const auto columns = kernel::round_up<std::int64_t>(std::max<std::int64_t>(rows.columns, 1),
                                                        kernel::vector_bytes / size_in_bytes(real));
    Matrix copy = padded_matrix(data, real, rows.rows, columns);
    copy.batch_stride = 0;
    return copies ? copy : rows;
}

ProductError Method::error(const DistanceProblem& problem, const Route& route) const {
    const bool is_wide = real == DType::f64;
    const auto depth =
        is_integer(problem.x.dtype) && !copies ? 0 : static_cast<double>(route.loaded_depth(problem.k()));
    const double roundings = route.hook_depth == 0
                                 ? roundings_per_product * depth
                                 : roundings_per_product * route.hook_depth + depth / least_block_depth;
    // Each product and each square may underflow.
    const double least_normal =
        is_wide ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
    return {.share = (roundings + other_roundings) * (is_wide ? 0x1p-53 : 0x1p-24),
            .floor = 4 * (depth + 1) * least_normal};
}

ProductError least_trusted(const DistanceProblem& problem, ProductError error) {
    const double factor = 1 + 1 / problem.tolerance();
    if (problem.formula().is_angular()) {
        return {.share = error.share * factor, .floor = error.share * factor};
    }
    return {.share = error.share * factor, .floor = error.floor * factor};
}

GemmProblem Method::bare(const DistanceProblem& problem, const PreparedRows& rows, const Matrix& d) const {
    // Ones and zeros need no second term.
    const Precision precision = formula.map == RowMap::truth && problem.precision == Precision::tf32x3
                                    ? Precision::tf32
                                    : problem.precision;
    return {.a = rows.x,
            .b = transposed(rows.y),
            .d = d,
            .epilogue = {.steps = {Step{}}, .operands = {}, .constants = {}, .real = real},
            .memory = problem.memory,
            .precision = rows.x.dtype == DType::f32 && !direct ? precision : Precision::f32,
            .pairing = direct ? formula.pairing : kernel::Pairing::product,
            .exponent = problem.p,
            .sums_in_blocks = sums_in_blocks,
            .keeps_subnormals = true};
}

GemmProblem Method::distances(const DistanceProblem& problem, const PreparedRows& rows, ProductError error,
                              kernel::Marks marks) const {
    using enum Operation;
    GemmProblem product = bare(problem, rows, problem.distances);
    const Steps step(product);
    if (!measures()) {
        add_ending(step, problem, product_step);
        return product;
    }
    const ProductError least = least_trusted(problem, error);
    const int x = step.by_row(rows.x_measures);
    const int y = step.by_column(rows.y_measures);
    int margin = 0;
    if (formula.is_angular()) {
        margin = step.from(1, step(multiply, step(multiply, product_step, x), y));
        step(min, step.number(2), margin);
    } else {
        const int norms = step(add, x, y);
        const int twice = step.times(product_step, -2);
        margin = is_checked
                     ? step(add, step(add, norms, twice), step.times(norms, -sink_caution * least.share))
                     : 0;
        // The compiler sees that this is the same sum. The result must be the last step.
        const int total = step(add, norms, twice);
        if (has_quick_root) {
            add_quick_root(step, total);
        } else {
            add_ending(step, problem, total);
        }
    }
    if (is_checked) {
        product.epilogue.sinks.push_back(
            {.kind = Sink::Kind::doubts,
             .step = margin,
             .matrix = {marks.data, DType::u8, marks.down, marks.across, marks.across, 1},
             .floor = sink_caution * least.floor});
    }
    return product;
}

GemmProblem Method::keys(const DistanceProblem& problem, const PreparedRows& rows, void* data) const {
    using enum Operation;
    GemmProblem product = bare(problem, rows, prepared_keys(real, problem, data));
    const Steps step(product);
    if (measures()) {
        const int y = step.by_column(rows.y_measures);
        if (formula.is_angular()) {
            step(multiply, product_step, y);
        } else {
            step(add, y, step.times(product_step, -2));
        }
    } else if (!direct) {
        // Products from 1 up all give Hellinger's distance 0.
        step(negate, formula.ending == Ending::root_of_complement ? step(min, step.number(1), product_step)
                                                                  : product_step);
    }
    return product;
}

double Method::key_factor(ProductError error) const {
    return formula.is_angular() ? -1 : 1 - error.share;
}

Matrix prepared_keys(DType real, const DistanceProblem& problem, void* data) {
    Matrix keys = padded_matrix(data, real, problem.m(), measure_room(problem.n()));
    keys.batch_stride = 0;
    return keys;
}

} // namespace tilework::detail::gpu
