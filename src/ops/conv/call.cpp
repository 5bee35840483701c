// Checks a convolution's call and reduces it to grids.
#include "ops/conv/call.hpp"

#include <tuple>

#include "core/activation.hpp"
#include "core/program_builder.hpp"
#include "core/text.hpp"
#include "ops/conv/shapes.hpp"
#include "ops/gemm/types.hpp"
#include "ops/tensor_checks.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace {

/// What a direction calls itself and its tensors.
struct Names {
    std::string_view operation;
    const char* first;
    const char* second;
    const char* output;
};

constexpr std::array<Names, 3> names_of = {{{"conv", "x", "w", "the output"},
                                            {"conv_backward_data", "dy", "w", "dx"},
                                            {"conv_backward_weight", "dy", "x", "dw"}}};

void check_input_types(const Names& names, DType first, DType second, bool takes_integers) {
    if ((is_real(first) && first == second) ||
        (takes_integers && is_byte_integer(first) && is_byte_integer(second))) {
        return;
    }
    const std::string message = text(
        names.operation, ": ", names.first, " is ", name(first), " and ", names.second, " is ", name(second),
        "; they must have one type of f16, bf16, f32 and f64", takes_integers ? ", or both be i8 or u8" : "");
    if (first == second || (is_integer(first) && is_integer(second))) {
        throw Unsupported(message);
    }
    throw InvalidArgument(message);
}

/// Lowers the bias, and then the activation or the epilogue.
class EpilogueBuilder {
public:
    EpilogueBuilder(std::string_view operation, ConvProblem& problem, const ConvShape& shape,
                    const Tensor& output, const TensorChecks& checks)
        : operation_(operation), problem_(problem), program_(problem.epilogue), shape_(shape),
          output_(output), checks_(checks) {}

    void build(const ConvOptions& options, int spatial_rank) {
        const auto sum = [&](int /*half*/) {
            const int product = append(program_, Operation::accumulator, 0);
            return options.bias ? append(program_, Operation::add, product,
                                         read(along_channels(*options.bias, spatial_rank), "bias"))
                                : product;
        };
        const std::optional<Operation> activation = operation_of(options.activation);
        if (activation && options.epilogue.node() != nullptr) {
            throw InvalidArgument(text(operation_,
                                       ": an epilogue is given together with an activation; write "
                                       "that into the epilogue"));
        }
        const auto operand = [&](const Tensor& tensor, const std::string& label) {
            return read(tensor, label.empty() ? std::string_view("an operand") : label);
        };
        const int result = Lowering(program_, {sum, operand}).step_of(options.epilogue);
        if (activation) {
            append(program_, *activation, result);
        }
    }

private:
    [[nodiscard]] bool of_weights() const { return problem_.direction == Direction::backward_weight; }

    [[nodiscard]] Tensor along_channels(const Tensor& bias, int spatial_rank) const {
        if (of_weights()) {
            throw InvalidArgument(
                text(operation_, ": the gradient of w takes no bias; use an epilogue to add to it"));
        }
        const std::int64_t channels = output_.shape()[output_.rank() - spatial_rank - 1];
        if (bias.shape() != Dimensions{channels}) {
            throw InvalidArgument(text(operation_, ": bias is ", shape_text(bias),
                                       "; it must be a vector of ", channels,
                                       ", with a value for each channel of the output"));
        }
        Dimensions extents = bias.shape();
        Dimensions strides = bias.strides();
        for (int axis = 0; axis < spatial_rank; ++axis) {
            extents.push_back(1);
            strides.push_back(0);
        }
        return {bias.data(), bias.dtype(), extents, strides, bias.device()};
    }

    int read(const Tensor& tensor, std::string_view label) {
        check_operand_type(operation_, tensor.dtype(), label);
        const Tensor whole = broadcast(tensor, label);
        const Grid grid = of_weights() ? shape_.filters(whole) : shape_.images(whole);
        checks_.operand(tensor, label, grid == problem_.output());
        const int step = append_operand(program_, {.dtype = tensor.dtype()});
        problem_.operands.push_back(grid);
        return step;
    }

    [[nodiscard]] Tensor broadcast(const Tensor& tensor, std::string_view label) const {
        Dimensions strides = output_.shape();
        for (int from_end = 1; from_end <= std::max(tensor.rank(), output_.rank()); ++from_end) {
            const int own = tensor.rank() - from_end;
            const int axis = output_.rank() - from_end;
            const bool repeats = own < 0 || tensor.shape()[own] == 1;
            if (!repeats && (axis < 0 || tensor.shape()[own] != output_.shape()[axis])) {
                throw InvalidArgument(
                    text(operation_, ": ", label, " is ", shape_text(tensor),
                         ", which does not broadcast to the output's ", to_string(output_.shape()),
                         tensor.rank() == 1 && !of_weights()
                             ? ". Is it for channels? Then follow them with a 1 for each axis of pixels."
                             : ""));
            }
            if (axis >= 0) {
                strides[axis] = repeats ? 0 : tensor.strides()[own];
            }
        }
        return {tensor.data(), tensor.dtype(), output_.shape(), strides, tensor.device()};
    }

    std::string_view operation_;
    ConvProblem& problem_;
    Program& program_;
    const ConvShape& shape_;
    const Tensor& output_;
    const TensorChecks& checks_;
};

} // namespace

ConvCall::ConvCall(Direction direction, const Tensor& first, const Tensor& second, const Tensor& output,
                   const ConvOptions& options) {
    using enum Direction;
    const Names& names = names_of.at(static_cast<std::size_t>(direction));
    operation_ = names.operation;
    const Tensor& x = direction == forward ? first : direction == backward_data ? output : second;
    const Tensor& w = direction == backward_weight ? output : second;
    const Tensor& y = direction == forward ? output : first;
    const ConvShape shape(operation_, x.shape(), direction == backward_data ? "dx" : "x", w.shape(),
                          direction == backward_weight ? "dw" : "w", options);
    if (y.shape() != shape.y()) {
        throw InvalidArgument(text(operation_, ": ", direction == forward ? names.output : names.first,
                                   " is ", to_string(y.shape()), ", but the convolution of ",
                                   to_string(x.shape()), " with ", to_string(w.shape()), " is ",
                                   to_string(shape.y())));
    }
    check_input_types(names, first.dtype(), second.dtype(), direction != backward_weight);
    check_output_type(operation_, {first.dtype(), names.first}, {second.dtype(), names.second},
                      {output.dtype(), names.output});

    TensorChecks checks(operation_, first, names.first, options.target.empty());
    checks.output(output, names.output);
    checks.input(first, names.first);
    checks.input(second, names.second);

    const bool exchanges = options.transposed && direction != backward_weight;
    problem_.direction = !exchanges ? direction : direction == forward ? backward_data : forward;
    problem_.x = shape.images(options.transposed ? y : x);
    problem_.w = shape.filters(w);
    problem_.y = shape.images(options.transposed ? x : y);
    problem_.geometry = shape.geometry();
    problem_.memory = first.device();
    EpilogueBuilder(operation_, problem_, shape, output, checks).build(options, w.rank() - 2);
    problem_.epilogue.real =
        epilogue_type(problem_.epilogue, first.dtype(), is_integer(first.dtype()), output.dtype());
    // This refuses a number outside the enum, even where the precision has no effect.
    std::ignore = name(options.precision);
    problem_.precision = first.dtype() == DType::f32 ? options.precision : Precision::f32;
}

} // namespace tilework::detail

tilework::DType tilework::conv_dtype(DType first, DType second) {
    detail::check_input_types(detail::names_of.front(), first, second, true);
    return is_integer(first) ? DType::i32 : first;
}
