// Lowers scales, shorthands, gates and free epilogues to one program.
#include "ops/gemm/epilogue.hpp"

#include <algorithm>
#include <tuple>

#include "core/activation.hpp"
#include "core/program_builder.hpp"
#include "core/text.hpp"
#include "ops/gemm/groups.hpp"
#include "ops/gemm/sinks.hpp"
#include "ops/gemm/types.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace {

/// Enough for the usual epilogues in one allocation.
constexpr std::size_t usual_steps = 16;

/// A step for each half of a gated product's columns. Otherwise only the first counts.
using Halves = std::array<int, 2>;

class EpilogueBuilder {
public:
    EpilogueBuilder(RepeatedProblem& call, const EpilogueContext& context)
        : call_(call), program_(call.problem.epilogue), context_(context), options_(context.options),
          shape_(context.shape), halves_(shape_.gated ? 2 : 1) {}

    void build() {
        program_.steps.reserve(usual_steps);
        const bool is_free = options_.epilogue.node() != nullptr || !context_.taps.empty();
        const int result = is_free ? free_epilogue() : shorthands();
        add_reductions(call_, result, options_, shape_);
        const Scale& scale = options_.scale_d;
        check_one_value(scale, "scale_d");
        if (scale.tensor) {
            append(program_, Operation::multiply, result, output_operand(*scale.tensor, "scale_d"));
        } else if (scale.number != 1) {
            append(program_, Operation::multiply, result, append_constant(program_, scale.number));
        }
    }

private:
    int shorthands() {
        Halves sum = times(scaled_product(), options_.alpha);
        if (options_.beta != 0) {
            if (!options_.c) {
                throw InvalidArgument(text("gemm: beta is ", options_.beta, " but there is no c"));
            }
            sum = combine(Operation::add, sum, times(product_operand(*options_.c, "c"), options_.beta));
        } else if (options_.c) {
            // Though it is not read, a c of the wrong shape is the caller's mistake.
            std::ignore = shape_.like_output(*options_.c, "c", shape_.n);
        }
        if (const auto& bias = options_.bias) {
            const bool by_group = has_row_per_group(*bias, shape_, Cut::n);
            sum = combine(Operation::add, sum,
                          product_operand(by_group ? with_unit_axis(*bias, 1) : *bias, "bias"));
        }
        store_preactivation(sum);
        const std::optional<Operation> activation = operation_of(options_.activation);
        const int activated = activation ? append(program_, *activation, sum[0]) : sum[0];
        return shape_.gated ? append(program_, Operation::multiply, activated, sum[1]) : activated;
    }

    int free_epilogue() {
        if (options_.alpha != 1 || options_.beta != 0 || options_.c || options_.bias ||
            options_.activation != Activation::none) {
            throw InvalidArgument(
                "gemm: an epilogue is given together with alpha, beta, c, bias or activation; "
                "write them into the epilogue");
        }
        std::optional<Halves> product;
        bool has_second_half = false;
        const auto accumulator = [&](int half) {
            has_second_half = has_second_half || half == 1;
            return (product ? *product : product.emplace(scaled_product())).at(half);
        };
        const auto operand = [this](const Tensor& tensor, const std::string& label) {
            return output_operand(tensor, label.empty() ? std::string_view("an operand") : label);
        };
        Lowering lowering(program_, {accumulator, operand});
        for (const auto& [kind, value, tensor] : context_.taps) {
            add_sink(call_, kind, lowering.step_of(value),
                     shape_.like_output(tensor, "a further output", shape_.output_columns()));
        }
        int result = lowering.step_of(options_.epilogue);
        if (shape_.gated != has_second_half) {
            throw InvalidArgument(
                "gemm: an epilogue is given together with gated, which has two accumulators "
                "and so no one acc; use alpha, beta, c, bias and activation instead");
        }
        // D gets the last step, and a tap may have gone beyond its value.
        if (result + 1 < std::ssize(program_.steps)) {
            result = append(program_, Operation::multiply, result, append_constant(program_, 1));
        }
        if (options_.preactivation) {
            store_preactivation({argument_of_activation(), 0});
        }
        return result;
    }

    [[nodiscard]] int argument_of_activation() const {
        const auto count = std::ranges::count_if(program_.steps, is_activation, &Step::operation);
        if (count != 1) {
            throw InvalidArgument(
                text("gemm: preactivation gets the argument of the epilogue's activation, but it has ", count,
                     "; it needs exactly one of relu, gelu, gelu_tanh, silu, sigmoid and tanh"));
        }
        return std::ranges::find_if(program_.steps, is_activation, &Step::operation)->inputs[0];
    }

    void store_preactivation(const Halves& steps) {
        if (const auto& tensor = options_.preactivation) {
            const MatrixStack whole = shape_.like_output(*tensor, "preactivation", shape_.n);
            for (std::size_t index = 0; index < halves_; ++index) {
                add_sink(call_, Sink::Kind::store, steps[index], half(whole, index));
            }
        }
    }

    Halves scaled_product() {
        Halves product{};
        for (std::size_t index = 0; index < halves_; ++index) {
            product[index] = append(program_, Operation::accumulator, static_cast<int>(index));
        }
        for (const FactorScale* scale : {&context_.scale_a, &context_.scale_b}) {
            product = scale->of_product
                          ? combine(Operation::multiply, product, read_halves(*scale->of_product))
                          : times(product, scale->number);
        }
        return product;
    }

    Halves combine(Operation operation, Halves x, const Halves& y) {
        for (std::size_t index = 0; index < halves_; ++index) {
            x[index] = append(program_, operation, x[index], y[index]);
        }
        return x;
    }

    Halves times(const Halves& x, double number) {
        if (number == 1) {
            return x;
        }
        const int constant = append_constant(program_, number);
        return combine(Operation::multiply, x, {constant, constant});
    }

    /// The columns of the product's shape that go with one accumulator.
    [[nodiscard]] MatrixStack half(MatrixStack whole, std::size_t index) const {
        const std::int64_t columns = shape_.output_columns();
        if (shape_.gated) {
            whole.matrix = block(whole.matrix, 0, index == 0 ? 0 : columns, shape_.m, columns);
            whole.matrix.column_stride = columns == 1 ? 0 : whole.matrix.column_stride;
        }
        return whole;
    }

    int read(const MatrixStack& stack) {
        const int step = append_operand(program_, stack.matrix);
        call_.place(slot::first_operand + program_.operands.size() - 1, stack);
        return step;
    }

    Halves read_halves(const MatrixStack& whole) {
        const int first = read(half(whole, 0));
        return {first, shape_.gated && whole.matrix.column_stride != 0 ? read(half(whole, 1)) : first};
    }

    [[nodiscard]] MatrixStack checked(const Tensor& tensor, std::string_view label,
                                      std::int64_t columns) const {
        check_operand_type("gemm", tensor.dtype(), label);
        const MatrixStack stack = shape_.like_output(tensor, label, columns);
        context_.checks.operand(tensor, label, stack == context_.d);
        if (shape_.groups_share_output() && tensor.elements() == 0 && shape_.m > 0 && shape_.n > 0) {
            throw InvalidArgument(text("gemm: ", label,
                                       " has a value for each group, but there are no groups, so the output "
                                       "has none; leave it out"));
        }
        return stack;
    }

    int output_operand(const Tensor& tensor, std::string_view label) {
        return read(checked(tensor, label, shape_.output_columns()));
    }

    Halves product_operand(const Tensor& tensor, std::string_view label) {
        return read_halves(checked(tensor, label, shape_.n));
    }

    RepeatedProblem& call_;
    Program& program_;
    const EpilogueContext& context_;
    const GemmOptions& options_;
    const GemmShape& shape_;
    std::size_t halves_;
};

} // namespace

void add_epilogue(RepeatedProblem& call, const EpilogueContext& context) {
    EpilogueBuilder(call, context).build();
}

} // namespace tilework::detail
