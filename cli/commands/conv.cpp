// `tilework conv`: convolves tensors from files, or computes a gradient.
#include "commands/choices.hpp"
#include "commands/file_job.hpp"
#include "commands/inputs.hpp"
#include "conv/choices.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"
#include "verify/conv_reference.hpp"

namespace tilework::cli {
namespace {

/// Of x, w and y, as their files have them. A gradient's own shape is an option, and forward y has x's rank.
OfEachTensor<Dimensions> stored_shapes(Direction direction, const Tensor& first, const Tensor& second,
                                       const std::string& shape_option) {
    if ((direction == Direction::forward) != shape_option.empty()) {
        throw InvalidArgument(shape_option.empty()
                                  ? text("conv: ", name(direction), " needs --shape, the shape of ",
                                         direction == Direction::backward_data ? "x" : "w")
                                  : "conv: --shape is for a gradient; choose one with --direction");
    }
    const Dimensions given = parse_list(shape_option, "--shape");
    const OfEachTensor<Dimensions> shapes{.x = direction == Direction::forward         ? first.shape()
                                               : direction == Direction::backward_data ? given
                                                                                       : second.shape(),
                                          .w = direction == Direction::backward_weight ? given
                                                                                       : second.shape(),
                                          .y = first.shape()};
    const int rank = shapes.w.size();
    if (rank < 3 || rank > 5 || shapes.x.size() < rank - 1 || shapes.x.size() > rank ||
        shapes.y.size() != shapes.x.size()) {
        throw InvalidArgument(
            text("conv: x is ", to_string(shapes.x), " and w is ", to_string(shapes.w),
                 direction == Direction::forward ? "" : ", with dy " + to_string(shapes.y),
                 "; w needs 3 to 5 axes, and the images as many, or one fewer without a batch"));
    }
    return shapes;
}

OfEachTensor<AxisOrder> orders_of(const OfEachTensor<Layout>& layouts,
                                  const OfEachTensor<Dimensions>& shapes) {
    const int axes = shapes.w.size() - 2;
    return {{layouts.x, shapes.x.size(), axes},
            {layouts.w, shapes.w.size(), axes},
            {layouts.y, shapes.y.size(), axes}};
}

DType output_type(const ConvChoices& choices, const Tensor& first, const Tensor& second) {
    try {
        const DType usual = conv_dtype(first.dtype(), second.dtype());
        return choices.out_dtype.empty() ? usual : parse_dtype(choices.out_dtype);
    } catch (const Error& error) {
        throw InvalidArgument(text(error.what(), ". Choose the types with --dtype and --out-dtype."));
    }
}

/// The inputs that the arguments name, and an output for them.
class LoadedConv final : public FileJob {
public:
    LoadedConv(const ConvArguments& arguments, const ConvChoices& choices, Direction direction)
        : direction_(direction), inputs_(parse_optional_dtype(choices.dtype)),
          first_(inputs_.read_as(arguments.first, parse_optional_dtype(choices.dtype))),
          second_(inputs_.read_as(arguments.second, parse_optional_dtype(choices.dtype))),
          shapes_(stored_shapes(direction, first_, second_, arguments.shape)),
          orders_(orders_of(layouts_of(choices), shapes_)),
          options_(options_of(choices, x_shape(), w_shape())),
          output_(output_type(choices, first_, second_), output_shape(layouts_of(choices))) {
        if (!arguments.bias.empty()) {
            options_.bias = inputs_.read(arguments.bias);
        }
        if (!arguments.epilogue.empty()) {
            const auto as_output = [&](const Tensor& stored) {
                return orders_.output(direction).view(stored);
            };
            options_.epilogue =
                parse_epilogue(arguments.epilogue, inputs_.read_operands(arguments.operands, as_output));
        }
    }

    [[nodiscard]] std::string title() const override {
        return text("conv ", direction_ == Direction::forward ? "" : text(name(direction_), " of "),
                    shape_and_type(first_), " with ", shape_and_type(second_));
    }

    [[nodiscard]] const Array& output() const override { return output_; }

    [[nodiscard]] Plan plan(Device device) const override {
        ConvCall on_device = call();
        on_device.options.device = device;
        return on_device.plan();
    }

    [[nodiscard]] Verdict verdict_on(const Tensor& result, bool /*from_cpu*/) const override {
        return judge(orders_.output(direction_).view(result), conv_reference(call()));
    }

private:
    [[nodiscard]] Dimensions x_shape() const { return orders_.x.from_stored(shapes_.x); }
    [[nodiscard]] Dimensions w_shape() const { return orders_.w.from_stored(shapes_.w); }

    [[nodiscard]] Dimensions output_shape(const OfEachTensor<Layout>& layouts) const {
        try {
            const Dimensions y = orders_.y.to_stored(conv_shape(x_shape(), w_shape(), options_));
            return direction_ == Direction::forward ? y : shapes_.output(direction_);
        } catch (const InvalidArgument& error) {
            throw InvalidArgument(text(error.what(), "\nThe images were read as ",
                                       image_layout_name(layouts.x), " and the filters as ",
                                       filter_layout_name(layouts.w),
                                       ", which --channels-last and --filter-layout change."));
        }
    }

    [[nodiscard]] ConvCall call() const {
        return {direction_, orders_.first(direction_).view(first_), orders_.second(direction_).view(second_),
                orders_.output(direction_).view(output_.tensor()), options_};
    }

    Direction direction_;
    Inputs inputs_;
    /// Tensors and shapes are as their files have them.
    Tensor first_;
    Tensor second_;
    OfEachTensor<Dimensions> shapes_;
    OfEachTensor<AxisOrder> orders_;
    ConvOptions options_;
    Array output_;
};

} // namespace

void run_conv(const ConvArguments& arguments) {
    const Direction direction = direction_of(arguments.choices);
    const char* tensor = OfEachTensor<const char*>{"dx", "dw", "y"}.output(direction);
    run_file_job({.command = "conv", .tensor = tensor, .result = tensor}, arguments,
                 arguments.choices.explain,
                 [&] { return std::make_unique<LoadedConv>(arguments, arguments.choices, direction); });
}

} // namespace tilework::cli
