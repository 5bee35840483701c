// Shapes and fills the tensors of a recipe.
#include "gemm/arguments.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <utility>

#include "support/numbers.hpp"

namespace tilework::test {
namespace {

using Axis = Groups::Axis;
using Kind = Scaling::Kind;

constexpr int largest_integer = 3;

bool takes_whole_range(DType type) {
    return is_integer(type) || type == DType::e2m1;
}

std::int64_t divide_up(std::int64_t value, std::int64_t divisor) {
    return (value + divisor - 1) / divisor;
}

class Builder {
public:
    Builder(Device device, const Recipe& recipe) : device_(device), recipe_(recipe), random_(recipe.seed) {}

    Arguments build() {
        const Axis cut = recipe_.groups.axis;
        const Dimensions batch = recipe_.batch();
        const Dimensions a_batch = cut == Axis::n ? batch : recipe_.a_batch;
        const Dimensions b_batch = cut == Axis::m ? batch : recipe_.b_batch;
        const Dimensions d_batch = cut == Axis::m || cut == Axis::n ? Dimensions{} : batch;
        const double b_reach = 3 / std::sqrt(std::max<std::int64_t>(recipe_.k, 1));
        const DType output = recipe_.output.value_or(recipe_.usual_type());
        const Fill a = with_nan(repeating_rows(values(recipe_.input, 1), recipe_.k), Axis::m, Axis::k);
        const Fill b = with_nan(values(recipe_.b_type(), b_reach), Axis::k, Axis::n);
        Arguments made{
            .formula = recipe_.shorthands ? formula_of(*recipe_.shorthands) : formula_named(recipe_.formula),
            .a = {device_, recipe_.input, recipe_.m, recipe_.k, a, recipe_.a, a_batch},
            .b = {device_, recipe_.b_type(), recipe_.k, recipe_.b_columns(), b, recipe_.b, b_batch},
            .d = {device_, output, recipe_.m, recipe_.n, nullptr, recipe_.d, d_batch}};
        for (const OperandKind kind : made.formula.operands) {
            made.operands.push_back(operand(kind));
        }
        made.scale_a =
            scales(recipe_.scale_a, recipe_.m, cut == Axis::k ? batch : a_batch, shrinking(recipe_.input, 1));
        made.scale_b = scales(recipe_.scale_b, recipe_.b_columns(), cut == Axis::k ? batch : b_batch,
                              shrinking(recipe_.b_type(), b_reach));
        made.scale_d = scales(recipe_.scale_d, recipe_.n, recipe_.operand_batch, 1);
        if (cut != Axis::none) {
            made.offsets.emplace(device_, DType::i32, 1, batch[0], [&](auto, auto group) {
                return static_cast<double>(recipe_.groups.ends[group]);
            });
        }
        add_sinks(made, d_batch);
        return made;
    }

private:
    Fill values(DType type, double reach) {
        if (recipe_.data == Data::integers) {
            return [this, least = type == DType::u8 ? 0 : -largest_integer](auto, auto) {
                return std::uniform_int_distribution(least, largest_integer)(random_);
            };
        }
        // An i32 operand leaves room for the sum that it is added to.
        const double share = type == DType::i32 ? 0.5 : 1;
        const double low = takes_whole_range(type) ? share * lowest(type) : -reach;
        const double high = takes_whole_range(type) ? share * largest(type) : reach;
        return [=, this](auto, auto) {
            // f16's subnormals have a test of their own, since one target's instructions flush them.
            const double value = std::uniform_real_distribution(low, high)(random_);
            return std::abs(value) < 0x1p-14 ? 0 : value;
        };
    }

    /// What brings an input's reals to within `reach`.
    static double shrinking(DType type, double reach) {
        return takes_whole_range(type) ? reach / largest(type) : 1;
    }

    [[nodiscard]] Fill repeating_rows(Fill fill, std::int64_t columns) const {
        return [fill = std::move(fill), columns, period = recipe_.distinct_rows(),
                drawn = std::vector<double>()](std::int64_t row, std::int64_t column) mutable {
            if (row < period) {
                drawn.push_back(fill(row, column));
            }
            return drawn[row % period * columns + column];
        };
    }

    /// For the matrix whose rows and columns run along these axes.
    [[nodiscard]] Fill with_nan(Fill fill, Axis rows, Axis columns) const {
        const Groups& groups = recipe_.groups;
        if (groups.axis != rows && groups.axis != columns) {
            return fill;
        }
        return [fill = std::move(fill), &groups, rows](std::int64_t row, std::int64_t column) {
            const double value = fill(row, column);
            const auto end = std::ranges::upper_bound(groups.ends, groups.axis == rows ? row : column);
            const bool is_odd = (end - groups.ends.begin()) % 2 == 1;
            return end == groups.ends.end() || (groups.odd_ones_are_nan && is_odd) ? not_a_number : value;
        };
    }

    GuardedMatrix operand(OperandKind kind) {
        const DType type = recipe_.operand_type.value_or(recipe_.usual_type());
        const std::int64_t rows = kind == OperandKind::matrix ? recipe_.m : 1;
        const std::int64_t length = kind == OperandKind::column ? recipe_.m : recipe_.b_columns();
        return {device_,
                type,
                rows,
                kind == OperandKind::scalar ? 1 : length,
                values(type, 1),
                recipe_.operands,
                recipe_.operand_batch};
    }

    std::optional<GuardedMatrix> scales(const Scaling& scaling, std::int64_t lines, const Dimensions& batch,
                                        double typical) {
        if (!scaling) {
            return std::nullopt;
        }
        const Fill fill = [&](auto, auto) {
            // Each keeps sums of small integers exact, and no two of them cancel.
            constexpr std::array factors = {0.5, 4.0, 3.0, -1.5};
            constexpr std::array powers = {0.25, 0.5, 1.0, 8.0};
            if (recipe_.data == Data::integers) {
                return (scaling.type == DType::e8m0 ? powers : factors)[random_() % factors.size()];
            }
            return typical * std::uniform_real_distribution(0.25, 2.0)(random_);
        };
        if (scaling.has_blocks()) {
            const std::int64_t blocks = divide_up(recipe_.k, scaling.depth);
            return GuardedMatrix(device_, scaling.type, divide_up(lines, scaling.extent), blocks,
                                 repeating_rows(fill, blocks), scaling.placement, batch);
        }
        const bool is_single = scaling.kind == Kind::number || scaling.kind == Kind::tensor;
        return GuardedMatrix(device_, scaling.type, 1, is_single ? 1 : lines, fill, scaling.placement,
                             scaling.kind == Kind::number ? Dimensions{} : batch);
    }

    void add_sinks(Arguments& made, const Dimensions& batch) const {
        const Sinks& sinks = recipe_.sinks;
        if (sinks.preactivation) {
            made.preactivation.emplace(device_, recipe_.usual_type(), recipe_.m, recipe_.b_columns(), nullptr,
                                       *sinks.preactivation, batch);
        }
        if (sinks.amax) {
            made.amax.emplace(device_, sinks.type, 1, 1);
        }
        if (sinks.row_sums) {
            made.row_sums.emplace(device_, sinks.type, 1, recipe_.m, nullptr, Placement{}, batch);
        }
        if (sinks.column_sums) {
            made.column_sums.emplace(device_, sinks.type, 1, recipe_.n, nullptr, Placement{},
                                     sinks.across_batch ? Dimensions{} : batch);
        }
    }

    Device device_;
    const Recipe& recipe_;
    std::mt19937 random_;
};

/// Without a batch, scalars and rows have no more axes than they need.
Tensor as_operand(const GuardedMatrix& matrix, OperandKind kind) {
    if (kind == OperandKind::column) {
        return matrix.tensor().transposed();
    }
    if (kind == OperandKind::matrix || matrix.tensor().rank() > 2) {
        return matrix.tensor();
    }
    return kind == OperandKind::scalar ? matrix.scalar() : matrix.vector();
}

/// `lines` are columns for B and D, and rows for A.
Scale as_scale(const std::optional<GuardedMatrix>& values, Kind kind, bool lines_are_rows) {
    if (!values) {
        return {};
    }
    switch (kind) {
    case Kind::number:
        return values->initial(0, 0);
    case Kind::tensor:
        return as_operand(*values, OperandKind::scalar);
    case Kind::vector:
        return values->vector();
    default:
        return lines_are_rows == (kind == Kind::blocks) ? values->tensor() : values->tensor().transposed();
    }
}

void set_epilogue(GemmOptions& options, const Recipe& recipe, const Arguments& arguments) {
    if (!recipe.shorthands) {
        std::vector<Expression> terms = {acc};
        for (std::size_t i = 0; i < arguments.operands.size(); ++i) {
            terms.emplace_back(as_operand(arguments.operands[i], arguments.formula.operands[i]));
        }
        options.epilogue = arguments.formula.expression(terms);
        return;
    }
    options.alpha = recipe.shorthands->alpha;
    options.beta = recipe.shorthands->beta;
    options.activation = recipe.shorthands->activation;
    if (options.beta != 0) {
        options.c = arguments.operands.front().tensor();
    }
    if (recipe.shorthands->bias) {
        const GuardedMatrix& bias = arguments.operands.back();
        const bool has_row_for_each_group = recipe.groups.axis == Axis::m || recipe.groups.axis == Axis::k;
        options.bias = has_row_for_each_group ? bias.vector() : as_operand(bias, OperandKind::row);
    }
}

void add_present(std::vector<const GuardedMatrix*>& list,
                 std::initializer_list<const std::optional<GuardedMatrix>*> candidates) {
    for (const std::optional<GuardedMatrix>* candidate : candidates) {
        if (*candidate) {
            list.push_back(&**candidate);
        }
    }
}

} // namespace

std::vector<const GuardedMatrix*> Arguments::inputs() const {
    std::vector list = {&a, &b};
    for (const GuardedMatrix& operand : operands) {
        list.push_back(&operand);
    }
    add_present(list, {&scale_a, &scale_b, &scale_d, &offsets});
    return list;
}

std::vector<const GuardedMatrix*> Arguments::outputs() const {
    std::vector list = {&d};
    add_present(list, {&preactivation, &amax, &row_sums, &column_sums});
    return list;
}

Arguments make_arguments(Device device, const Recipe& recipe) {
    return Builder(device, recipe).build();
}

GemmOptions make_options(const Recipe& recipe, const Arguments& arguments, GemmOptions base) {
    set_epilogue(base, recipe, arguments);
    base.scale_a = as_scale(arguments.scale_a, recipe.scale_a.kind, true);
    base.scale_b = as_scale(arguments.scale_b, recipe.scale_b.kind, false);
    base.scale_d = as_scale(arguments.scale_d, recipe.scale_d.kind, false);
    base.gated = recipe.gated;
    base.precision = recipe.precision;
    base.fast_accumulation = recipe.fast_accumulation;
    if (arguments.preactivation) {
        base.preactivation = arguments.preactivation->tensor();
    }
    if (arguments.amax) {
        base.amax = arguments.amax->scalar();
    }
    if (arguments.row_sums) {
        base.row_sums = arguments.row_sums->vector();
    }
    if (arguments.column_sums) {
        base.column_sums = arguments.column_sums->vector();
    }
    return base;
}

} // namespace tilework::test
