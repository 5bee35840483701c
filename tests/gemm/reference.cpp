// Computes a product row by row, and compares each output with it.
#include "gemm/reference.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "gemm/output.hpp"
#include "support/numbers.hpp"

namespace tilework::test {
namespace {

using Axis = Groups::Axis;

struct Range {
    std::int64_t begin;
    std::int64_t end;
};

/// One matrix of a batch, or one group.
struct Part {
    std::int64_t index;
    Range rows;
    Range columns;
    Range depth;
};

std::vector<Part> parts_of(const Recipe& recipe) {
    const Dimensions batch = recipe.batch();
    const std::int64_t count = std::reduce(batch.begin(), batch.end(), std::int64_t{1}, std::multiplies());
    const Axis cut = recipe.groups.axis;
    const auto range_of = [cut](Part& part) -> Range& {
        return cut == Axis::m ? part.rows : cut == Axis::n ? part.columns : part.depth;
    };
    std::vector<Part> parts;
    for (std::int64_t index = 0; index < count; ++index) {
        Part& part = parts.emplace_back(Part{index, {0, recipe.m}, {0, recipe.n}, {0, recipe.k}});
        if (cut != Axis::none) {
            range_of(part) = {index == 0 ? 0 : recipe.groups.ends[index - 1], recipe.groups.ends[index]};
        }
    }
    if (cut == Axis::m || cut == Axis::n) {
        Part& rest = parts.emplace_back(Part{count - 1, {0, recipe.m}, {0, recipe.n}, {0, 0}});
        range_of(rest).begin = recipe.groups.ends.back();
    }
    return parts;
}

bool sums_in_i32(const Recipe& recipe) {
    return is_integer(recipe.input) && is_integer(recipe.b_type()) && !recipe.scale_a.has_blocks() &&
           !recipe.scale_b.has_blocks();
}

/// Of the type that the epilogue computes in.
double epilogue_epsilon(const Recipe& recipe) {
    const bool is_wide = recipe.input == DType::f64 || (sums_in_i32(recipe) && recipe.output == DType::i32);
    return epsilon(is_wide ? DType::f64 : DType::f32);
}

/// The error of a sum of `depth` products, relative to Σ|ab|. In any order it is at most depth · epsilon / 2.
/// A whole epsilon also covers the truncation inside matrix instructions, and for f64 this reference's error.
double error_growth(const Recipe& recipe, std::int64_t depth, std::string_view target) {
    if (recipe.data == Data::integers || sums_in_i32(recipe)) {
        return 0;
    }
    const int block_scales = int{recipe.scale_a.has_blocks()} + int{recipe.scale_b.has_blocks()};
    const double sum = static_cast<double>(depth + block_scales) * epilogue_epsilon(recipe);
    if (recipe.precision != Precision::f32) {
        // Both factors are rounded, to 11 bits or to 21.
        const double unit = recipe.precision == Precision::tf32 ? 0x1p-11 : 0x1p-21;
        return sum + (2 + unit) * unit;
    }
    if (is_fp8(recipe.input) && is_fp8(recipe.b_type()) && target.starts_with("sm_")) {
        const std::int64_t unpromoted = recipe.fast_accumulation ? depth : std::min<std::int64_t>(depth, 128);
        return sum + static_cast<double>(unpromoted) * 0x1p-14;
    }
    return sum;
}

struct Sum {
    double value = 0;
    double inherited = 0;
    double magnitude = 0;
    double terms = 0;

    void add(const Estimate& term) {
        value += term.value;
        inherited += term.error;
        magnitude += std::abs(term.value) + term.error;
        ++terms;
    }
};

class Reference {
public:
    Reference(const Recipe& recipe, const Arguments& arguments, std::string_view target)
        : recipe_(recipe), given_(arguments), target_(target), batch_(recipe.batch()),
          epsilon_(epilogue_epsilon(recipe)), terms_(1 + arguments.operands.size()), d_("d", arguments.d),
          row_sums_(arguments.row_sums ? arguments.d.rows() : 0),
          column_sums_(arguments.column_sums ? arguments.column_sums->rows() * recipe.n : 0) {
        if (arguments.preactivation) {
            preactivation_.emplace("preactivation", *arguments.preactivation);
        }
    }

    std::string report() {
        for (const Part& part : parts_of(recipe_)) {
            part_ = part;
            check_part();
        }
        std::string text = d_.report() + (preactivation_ ? preactivation_->report() : "") +
                           report_sums("row_sums", given_.row_sums, row_sums_) +
                           report_sums("column_sums", given_.column_sums, column_sums_);
        if (given_.amax) {
            Output amax("amax", *given_.amax);
            amax.expect(0, 0, amax_);
            text += amax.report();
        }
        return text;
    }

private:
    [[nodiscard]] std::int64_t first_row(const GuardedMatrix& matrix) const {
        return matrix.first_row(batch_, part_.index);
    }

    /// The element of the part's matrix, where an axis of one element broadcasts.
    [[nodiscard]] double element(const GuardedMatrix& matrix, std::int64_t row, std::int64_t column) const {
        return matrix.initial(first_row(matrix) + row, matrix.columns() == 1 ? 0 : column);
    }

    [[nodiscard]] double block_scale(const std::optional<GuardedMatrix>& values, const Scaling& scaling,
                                     std::int64_t line, std::int64_t inner) const {
        return values && scaling.has_blocks() ? element(*values, line / scaling.extent, inner / scaling.depth)
                                              : 1;
    }

    [[nodiscard]] Estimate scaled(const Estimate& x, const std::optional<GuardedMatrix>& values,
                                  const Scaling& scaling, std::int64_t line) const {
        return values && !scaling.has_blocks() ? x * element(*values, 0, line) : x;
    }

    void check_part() {
        if (part_.rows.begin == part_.rows.end) {
            return;
        }
        std::vector<double> b;
        for (std::int64_t inner = part_.depth.begin; inner < part_.depth.end; ++inner) {
            for (std::int64_t column = 0; column < recipe_.b_columns(); ++column) {
                b.push_back(element(given_.b, inner, column) *
                            block_scale(given_.scale_b, recipe_.scale_b, column, inner));
            }
        }
        const std::int64_t period = recipe_.distinct_rows();
        const std::int64_t distinct_end = std::min(part_.rows.end, part_.rows.begin + period);
        for (std::int64_t first = part_.rows.begin; first < distinct_end; ++first) {
            const std::vector<Estimate> sums = accumulator_row(first, b);
            for (std::int64_t row = first; row < part_.rows.end; row += period) {
                for (std::int64_t column = part_.columns.begin; column < part_.columns.end; ++column) {
                    check_element(row, column, sums);
                }
            }
        }
    }

    [[nodiscard]] std::vector<Estimate> accumulator_row(std::int64_t row,
                                                        const std::vector<double>& b) const {
        std::vector<Estimate> sums(recipe_.b_columns(), Estimate(0, 0, epsilon_));
        const double growth = error_growth(recipe_, part_.depth.end - part_.depth.begin, target_);
        const double* next = b.data();
        for (std::int64_t inner = part_.depth.begin; inner < part_.depth.end; ++inner) {
            const double factor =
                element(given_.a, row, inner) * block_scale(given_.scale_a, recipe_.scale_a, row, inner);
            for (Estimate& sum : sums) {
                const double term = factor * *next++;
                sum.value += term;
                sum.error += growth * std::abs(term);
            }
        }
        if (sums_in_i32(recipe_)) {
            for (Estimate& sum : sums) {
                sum = converted(static_cast<std::int32_t>(std::llround(sum.value)), epsilon_);
            }
        }
        return sums;
    }

    /// With shorthands the activation's argument, and otherwise the formula.
    Estimate evaluate(std::int64_t row, std::int64_t column, const Estimate& sum) {
        terms_[0] = scaled(scaled(sum, given_.scale_a, recipe_.scale_a, row), given_.scale_b, recipe_.scale_b,
                           column);
        for (std::size_t i = 0; i < given_.operands.size(); ++i) {
            const OperandKind kind = given_.formula.operands[i];
            terms_[1 + i] = converted(element(given_.operands[i], kind == OperandKind::matrix ? row : 0,
                                              kind == OperandKind::column ? row : column),
                                      epsilon_);
        }
        const Estimate value = given_.formula.reference(terms_);
        if (preactivation_) {
            preactivation_->expect(first_row(given_.d) + row, column, value);
        }
        return value;
    }

    void check_element(std::int64_t row, std::int64_t column, const std::vector<Estimate>& sums) {
        Estimate result = evaluate(row, column, sums[column]);
        if (recipe_.shorthands) {
            result = activate(recipe_.shorthands->activation, result);
        }
        if (recipe_.gated) {
            result = result * evaluate(row, recipe_.n + column, sums[recipe_.n + column]);
        }
        d_.expect(first_row(given_.d) + row, column, scaled(result, given_.scale_d, recipe_.scale_d, column));
        if (given_.amax) {
            amax_ = max(amax_, abs(result));
        }
        if (given_.row_sums) {
            row_sums_[first_row(given_.d) + row].add(result);
        }
        if (given_.column_sums) {
            column_sums_[first_row(*given_.column_sums) * recipe_.n + column].add(result);
        }
    }

    std::string report_sums(const char* label, const std::optional<GuardedMatrix>& matrix,
                            const std::vector<Sum>& sums) const {
        if (!matrix) {
            return "";
        }
        Output output(label, *matrix);
        for (std::int64_t i = 0; i < std::ssize(sums); ++i) {
            const Sum& sum = sums[i];
            const bool is_exact = recipe_.data == Data::integers && sum.inherited == 0;
            const double error = is_exact ? 0 : sum.inherited + sum.terms * epsilon_ * sum.magnitude;
            output.expect(i / matrix->columns(), i % matrix->columns(), {sum.value, error, epsilon_});
        }
        return output.report();
    }

    const Recipe& recipe_;
    const Arguments& given_;
    std::string_view target_;
    Dimensions batch_;
    double epsilon_;
    Part part_{};
    std::vector<Estimate> terms_;
    Output d_;
    std::optional<Output> preactivation_;
    Estimate amax_;
    std::vector<Sum> row_sums_;
    std::vector<Sum> column_sums_;
};

} // namespace

testing::AssertionResult matches_reference(const Recipe& recipe, const Arguments& arguments,
                                           std::string_view target) {
    const std::string report = Reference(recipe, arguments, target).report();
    return report.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << report;
}

} // namespace tilework::test
