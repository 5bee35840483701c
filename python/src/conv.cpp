// The bindings behind `tilework.conv` and its two gradients.
#include "conv.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <string>

#include "epilogue.hpp"
#include "operator.hpp"
#include "tilework/conv.hpp"

namespace tilework::python {
namespace {

struct ConvArguments {
    /// The third is the bias, or the shape of a gradient.
    nb::handle first, second, third, stride, padding, dilation, groups, transposed, output_padding;
    nb::handle activation, epilogue, operands, out, out_dtype, precision, device, kernel;
};

struct Direction {
    const char* operation;
    const char* first;
    const char* second;
    const char* third;
    decltype(&plan_conv) plan;
};

enum class Computes : std::uint8_t { y, dx, dw };

constexpr std::array<Direction, 3> directions = {
    {{"conv", "x", "w", "bias", plan_conv},
     {"conv_backward_data", "dy", "w", "x_shape", plan_conv_backward_data},
     {"conv_backward_weight", "dy", "x", "w_shape", plan_conv_backward_weight}}};

Argument part(const Argument& whole, nb::handle value) {
    return {whole.operation, whole.name, value};
}

/// The values of a sequence, or a value that is alone.
nb::tuple values_of(const Argument& argument) {
    if (!is_sequence(argument.value)) {
        return nb::make_tuple(argument.value);
    }
    const std::size_t count = nb::len(argument.value);
    if (count == 0 || count > Dimensions::max_rank) {
        throw InvalidArgument(argument.message("has " + std::to_string(count) +
                                               " values, which fits no convolution over one to three axes"));
    }
    return nb::tuple(argument.value);
}

Dimensions read_counts(const Argument& argument) {
    Dimensions counts;
    for (const nb::handle value : values_of(argument)) {
        counts.push_back(read_count(part(argument, value)));
    }
    return counts;
}

Dimensions read_shape(const Argument& argument) {
    if (!is_sequence(argument.value)) {
        argument.refuse_type("a tuple of extents");
    }
    return read_counts(argument);
}

/// As in PyTorch, the odd zero goes after the axis. A dilation or a filter that is wrong is left to the
/// library to refuse.
void pad_to_same_size(const Argument& argument, const Dimensions& w, ConvOptions& options) {
    if (options.transposed || std::ranges::max(options.stride) > 1) {
        throw InvalidArgument(
            argument.message("is 'same', which needs a stride of 1 and no transposition; give numbers"));
    }
    constexpr std::int64_t most = std::int64_t{1} << 31;
    for (int axis = 0; axis < w.size() - 2; ++axis) {
        const std::int64_t dilation = options.dilation[std::min(axis, options.dilation.size() - 1)];
        const std::int64_t zeros =
            std::min(dilation, most) * std::clamp<std::int64_t>(w[axis + 2] - 1, 0, most);
        options.padding.push_back(zeros / 2);
        options.padding_after.push_back(zeros - zeros / 2);
    }
}

void read_padding(const Argument& argument, const Dimensions& w, ConvOptions& options) {
    if (nb::isinstance<nb::str>(argument.value)) {
        const std::string text(read_text(argument));
        if (text == "same") {
            pad_to_same_size(argument, w, options);
        } else if (text != "valid") {
            throw InvalidArgument(argument.message("is '" + text + "'; its names are 'same' and 'valid'"));
        }
        return;
    }
    for (const nb::handle value : values_of(argument)) {
        if (is_sequence(value) && nb::len(value) != 2) {
            throw InvalidArgument(argument.message("has " + std::to_string(nb::len(value)) +
                                                   " values for one axis; it takes one, or (before, after)"));
        }
        const Dimensions sides = read_counts(part(argument, value));
        options.padding.push_back(sides[0]);
        options.padding_after.push_back(sides[sides.size() - 1]);
    }
}

/// PyTorch's test, by which it chooses a result's layout. It knows only batches of two or three axes.
bool looks_channels_last(const Tensor& tensor, int spatial_rank) {
    const Dimensions& strides = tensor.strides();
    if (spatial_rank < 2 || tensor.rank() != spatial_rank + 2 || tensor.elements() == 0 || strides[1] <= 0) {
        return false;
    }
    std::int64_t least = strides[1] * tensor.shape()[1];
    for (int axis = tensor.rank() - 1; axis > 1; --axis) {
        if (strides[axis] < least) {
            return false;
        }
        least = strides[axis] * tensor.shape()[axis];
    }
    // With one value in each item, the two layouts are the same.
    return strides[0] >= least && least != strides[1];
}

/// Whether the convolution of x with w has dy's shape.
bool shapes_fit(const Dimensions& x, const Dimensions& w, const Dimensions& dy, const ConvOptions& options) {
    try {
        return conv_shape(x, w, options) == dy;
    } catch (const InvalidArgument&) {
        return false;
    }
}

/// A smaller result is allocated in no time, so the plan's own check of its shape comes soon enough.
bool is_large(const Dimensions& shape) {
    constexpr double most_small_elements = 1 << 22;
    return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>()) > most_small_elements;
}

template <Computes computes>
class Convolution final : public OperatorCall<ConvOptions> {
    static constexpr Direction direction = directions[static_cast<std::size_t>(computes)];

public:
    static constexpr const char* operation = direction.operation;

    Convolution(const nb::tuple& values, Output output)
        : Convolution(unpack<ConvArguments>(values), output) {}

    static nb::handle operands(const nb::tuple& values) { return unpack<ConvArguments>(values).operands; }

private:
    Convolution(const ConvArguments& given, Output output)
        : OperatorCall({operation, direction.first, given.first}, given),
          second_(call_.input(direction.second, given.second)), result_(read_rest(given, output)) {}

    void read_options(const ConvArguments& given, const Dimensions& w) {
        options_.stride = read_counts(call_.argument("stride", given.stride));
        options_.dilation = read_counts(call_.argument("dilation", given.dilation));
        options_.groups = read_count(call_.argument("groups", given.groups));
        options_.transposed = read_flag(call_.argument("transposed", given.transposed));
        options_.output_padding = read_counts(call_.argument("output_padding", given.output_padding));
        read_padding(call_.argument("padding", given.padding), w, options_);
        options_.activation = read_activation(call_.argument("activation", given.activation));
        options_.epilogue = read_epilogue(call_, given.epilogue, given.operands);
    }

    /// Reads the options, and returns the output.
    Tensor read_rest(const ConvArguments& given, Output output) {
        const Tensor& first = call_.first();
        const Argument third = call_.argument(direction.third, given.third);
        Dimensions shape = computes == Computes::y ? Dimensions{} : read_shape(third);
        const Dimensions w = computes == Computes::dw ? shape : second_.shape();
        read_options(given, w);
        if (computes == Computes::y) {
            options_.bias = call_.optional_input(third.name, third.value);
            shape = conv_shape(first.shape(), w, options_);
        }
        // Unlike `conv_dtype`, this leaves wrong types to the plan, whose errors have this direction's names.
        const auto usual_dtype = [&] { return is_integer(first.dtype()) ? DType::i32 : first.dtype(); };
        const int spatial_rank = w.size() - 2;
        Order order;
        if (shape.size() > spatial_rank &&
            (looks_channels_last(first, spatial_rank) || looks_channels_last(second_, spatial_rank))) {
            order.last_axis = shape.size() - spatial_rank - 1;
        }
        if (computes != Computes::y && given.out.is_none() && is_large(shape) &&
            !shapes_fit(computes == Computes::dx ? shape : second_.shape(), w, first.shape(), options_)) {
            // The plan says what is wrong with the shape, where an allocation would only run out of memory.
            const Tensor unallocated = typed_output(&Call::planned_output, given, shape, usual_dtype, order);
            static_cast<void>(direction.plan(first, second_, unallocated, options_));
        }
        const Tensor result = typed_output(output, given, shape, usual_dtype, order);
        if (computes != Computes::y && result.shape() != shape) {
            throw InvalidArgument(third.message("is " + to_string(shape) + " and out is " +
                                                to_string(result.shape()) + "; they must agree"));
        }
        return result;
    }

    [[nodiscard]] Plan plan() const override {
        return direction.plan(call_.first(), second_, result_, options_);
    }

    Tensor second_;
    Tensor result_;
};

} // namespace

void bind_convolutions(nb::module_& module) {
    bind_operator<Convolution<Computes::y>>(module);
    bind_operator<Convolution<Computes::dx>>(module);
    bind_operator<Convolution<Computes::dw>>(module);
}

} // namespace tilework::python
