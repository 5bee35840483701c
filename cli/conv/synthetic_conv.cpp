// A convolution made up from its sizes, for `bench`, `compile` and replayed lines.
#include "conv/synthetic_conv.hpp"

#include <algorithm>

#include "arrays/random.hpp"
#include "commands/choices.hpp"
#include "conv/choices.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"
#include "verify/conv_reference.hpp"
#include "verify/gemm_reference.hpp"

namespace tilework::cli {
namespace {

Dimensions joined(std::int64_t first, std::int64_t second, const Dimensions& rest) {
    Dimensions all = {first, second};
    for (const std::int64_t value : rest) {
        all.push_back(value);
    }
    return all;
}

Dimensions spatial_part(const Dimensions& shape) {
    return Dimensions(std::span(shape.begin() + 2, shape.end()));
}

std::int64_t points_of(const Dimensions& shape) {
    std::int64_t points = 1;
    for (const std::int64_t extent : spatial_part(shape)) {
        points *= extent;
    }
    return points;
}

Dimensions for_each_axis(const Dimensions& values, int axes, std::int64_t absent) {
    Dimensions each;
    for (int axis = 0; axis < axes; ++axis) {
        each.push_back(along(values, axis, absent));
    }
    return each;
}

/// ", stride 2" or ", stride 2×1", and nothing if every value is the usual one.
std::string mention(const char* label, const Dimensions& values, const Dimensions& usual) {
    const bool alike = std::ranges::count(values, values[0]) == values.size();
    return values == usual ? "" : text(", ", label, ' ', to_string(alike ? Dimensions{values[0]} : values));
}

class SyntheticConv : public Synthetic {
public:
    explicit SyntheticConv(const ConvDescription& description)
        : about_(description), shapes_(description.shapes()), axes_(description.size.size()),
          activation_(parse_optional_activation(description.activation)) {
        ConvOptions& options = about_.options;
        options = {.stride = for_each_axis(options.stride, axes_, 1),
                   .padding = for_each_axis(options.padding, axes_, 0),
                   .dilation = for_each_axis(options.dilation, axes_, 1),
                   .groups = options.groups,
                   .padding_after = for_each_axis(
                       options.padding_after.size() > 0 ? options.padding_after : options.padding, axes_, 0),
                   .transposed = options.transposed,
                   .output_padding = for_each_axis(options.output_padding, axes_, 0),
                   .precision = options.precision};
        const Direction direction = about_.direction;
        const OfEachTensor<Layout>& layouts = about_.layouts;
        const Dimensions& shape = shapes_.output(direction);
        const DType usual = conv_dtype(about_.dtype, about_.dtype);
        first_ = append_in(layouts.first(direction), about_.dtype, shapes_.first(direction));
        second_ = append_in(layouts.second(direction), about_.dtype, shapes_.second(direction));
        const std::string sum = about_.bias ? "acc + bias" : "acc";
        formula_ = (about_.activation.empty() ? sum : text(about_.activation, '(', sum, ')')) +
                   (about_.residual ? " + residual" : "");
        if (about_.bias) {
            bias_ = append(usual, {shape[1]});
        }
        if (about_.residual) {
            residual_ = append_in(layouts.output(direction), usual, shape);
        }
        output_ = append_in(layouts.output(direction), about_.out_dtype.value_or(usual), shape);
    }

    [[nodiscard]] std::vector<Slot> outputs() const override { return {output_}; }

    [[nodiscard]] double operations() const override {
        return 2 * static_cast<double>(windows()) * static_cast<double>(shapes_.w[0] * window_terms());
    }

    [[nodiscard]] double tiled_operations(std::int64_t tile) const override {
        const std::int64_t groups = about_.options.groups;
        return operations_in_tiles(tile, groups, windows(), shapes_.w[0] / groups, window_terms());
    }

    [[nodiscard]] std::string title() const override {
        const ConvOptions& options = about_.options;
        const std::string types =
            text(" in ", name(about_.dtype),
                 output_.dtype != about_.dtype ? text(" to ", name(output_.dtype)) : "",
                 options.precision != Precision::f32 ? text(" as ", name(options.precision)) : "");
        if (about_.sums_dy) {
            return text("conv backward_bias ", to_string(shapes_.y), types, ", ",
                        image_layout_name(about_.layouts.y));
        }
        const Dimensions zeros = for_each_axis({}, axes_, 0);
        const Dimensions ones = for_each_axis({}, axes_, 1);
        const auto [x, w, y] = about_.layouts;
        return text(
            options.transposed ? "transposed conv " : "conv ", name(about_.direction), ' ',
            to_string(shapes_.x), " to ", to_string(shapes_.y), types, ", filter ", to_string(about_.filter),
            mention("stride", options.stride, ones), mention("padding", options.padding, zeros),
            mention("padding after", options.padding_after, options.padding),
            mention("dilation", options.dilation, ones),
            mention("output padding", options.output_padding, zeros),
            options.groups > 1 ? text(", ", options.groups, " groups") : "", ", ", image_layout_name(x),
            w != x ? text(" with ", filter_layout_name(w)) : "",
            y != x ? text(" to ", image_layout_name(y)) : "", formula_ != "acc" ? ", " + formula_ : "");
    }

    [[nodiscard]] Fields fields() const override {
        const ConvOptions& options = about_.options;
        return {
            {"operator", "conv"},
            {"direction", about_.sums_dy ? "backward_bias" : name(about_.direction)},
            {"x", shapes_.x},
            {"w", shapes_.w},
            {"y", shapes_.y},
            {"stride", options.stride},
            {"padding", options.padding},
            {"padding_after", options.padding_after},
            {"dilation", options.dilation},
            {"groups", options.groups},
            {"transposed", options.transposed},
            {"output_padding", options.output_padding},
            {"x_layout", image_layout_name(about_.layouts.x)},
            {"w_layout", filter_layout_name(about_.layouts.w)},
            {"y_layout", image_layout_name(about_.layouts.y)},
            {"dtype", name(about_.dtype)},
            {"out_dtype", name(output_.dtype)},
            {"precision", name(options.precision)},
            {"epilogue", formula_},
        };
    }

    void draw_inputs(Block block) const override {
        const double elements = static_cast<double>(output_.span);
        const auto terms = static_cast<std::int64_t>(operations() / 2 / elements);
        const Deviations sizes = deviations_for(about_.dtype, about_.dtype, terms, 0, output_.dtype);
        fill_normal(first_.span_at(block), about_.sums_dy ? sizes.b : sizes.a, 1);
        if (about_.sums_dy) {
            fill(second_.span_at(block), [](std::int64_t /*offset*/) { return 1.0; });
        } else {
            fill_normal(second_.span_at(block), sizes.b, 2);
        }
        for (const std::optional<Slot>& operand : {bias_, residual_}) {
            if (operand) {
                fill_normal(operand->span_at(block), sizes.product, operand->offset);
            }
        }
    }

    [[nodiscard]] Judge judge_for(Block inputs, DeviceKind /*device*/) const override {
        return [reference = conv_reference(at(inputs))](const std::vector<Tensor>& outputs) {
            return judge(outputs[0], reference);
        };
    }

    [[nodiscard]] Plan plan(Block block, const Placement& placement) const override {
        ConvCall call = at(block);
        placement.apply_to(call.options);
        return call.plan();
    }

    [[nodiscard]] std::vector<Contender> contenders(const std::vector<Plan>& plans,
                                                    const std::vector<Block>& blocks,
                                                    Workspace workspace) const override {
        return contenders_for(plans, blocks, workspace, [&](Block block) { return at(block); });
    }

private:
    Slot append_in(Layout layout, DType dtype, const Dimensions& shape) {
        const AxisOrder order(layout, shape.size(), axes_);
        return append(dtype, shape, order.from_stored(dense_strides(dtype, order.to_stored(shape))));
    }

    /// The places where the filter is applied, and its terms for each channel there.
    [[nodiscard]] std::int64_t windows() const {
        return about_.batch * points_of(about_.options.transposed ? shapes_.x : shapes_.y);
    }
    [[nodiscard]] std::int64_t window_terms() const { return shapes_.w[1] * points_of(shapes_.w); }

    [[nodiscard]] ConvCall at(Block block) const {
        ConvCall call{about_.direction, first_.at(block), second_.at(block), output_.at(block),
                      about_.options};
        if (bias_) {
            call.options.bias = bias_->at(block);
        }
        if (residual_) {
            call.options.epilogue = full_epilogue({.activation = activation_}) + residual_->at(block);
        } else {
            call.options.activation = activation_;
        }
        return call;
    }

    ConvDescription about_;
    OfEachTensor<Dimensions> shapes_;
    int axes_;
    Activation activation_;
    std::string formula_;
    Slot first_;
    Slot second_;
    std::optional<Slot> bias_;
    std::optional<Slot> residual_;
    Slot output_;
};

} // namespace

OfEachTensor<Dimensions> ConvDescription::shapes() const {
    const std::int64_t groups = options.groups;
    if (channels % groups != 0 || out_channels % groups != 0) {
        throw InvalidArgument(text("conv: ", channels, " input and ", out_channels,
                                   " output channels must both be multiples of the ", groups, " groups"));
    }
    const Dimensions x = joined(batch, channels, size);
    const Dimensions w = options.transposed ? joined(channels, out_channels / groups, filter)
                                            : joined(out_channels, channels / groups, filter);
    return {x, w, conv_shape(x, w, options)};
}

ConvDescription bias_gradient_of(const ConvDescription& convolution) {
    const Layout layout = convolution.layouts.y;
    return {.direction = Direction::backward_weight,
            .dtype = convolution.dtype,
            .batch = convolution.batch,
            .out_channels = convolution.out_channels,
            .size = spatial_part(convolution.shapes().y),
            .filter = for_each_axis({}, convolution.size.size(), 1),
            .layouts = {layout, layout, layout},
            .sums_dy = true};
}

std::unique_ptr<Synthetic> make_conv(const ConvDescription& description) {
    return std::make_unique<SyntheticConv>(description);
}

std::unique_ptr<Synthetic> ConvRecipe::make(DeviceKind device) const {
    const Dimensions pixels = parse_list(size, "--size");
    const Dimensions listed = parse_list(filter, "--filter");
    if (pixels.size() > 3 || std::ranges::min(pixels) < 1) {
        throw InvalidArgument(
            text("--size is ", quote(size), "; it needs one to three extents of at least 1"));
    }
    if (listed.size() != 1 && listed.size() != pixels.size()) {
        throw InvalidArgument(
            text("--filter is ", quote(filter), "; it needs one value, or one for each axis of --size"));
    }
    const Dimensions taps = for_each_axis(listed, pixels.size(), 1);
    const DType natural = device == DeviceKind::cpu ? DType::f32 : DType::f16;
    return make_conv({.direction = direction_of(choices),
                      .dtype = parse_optional_dtype(choices.dtype).value_or(natural),
                      .out_dtype = parse_optional_dtype(choices.out_dtype),
                      .batch = batch,
                      .channels = channels,
                      .out_channels = out_channels,
                      .size = pixels,
                      .filter = taps,
                      .layouts = layouts_of(choices),
                      .options = options_of(choices, pixels, joined(1, 1, taps)),
                      .bias = bias,
                      .activation = choices.activation,
                      .residual = residual});
}

} // namespace tilework::cli
