// PyTorch's rules for the shapes of a convolution.
#include "ops/conv/shapes.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace {

/// Of a stride, a dilation or a padding, so that its product with an extent can be checked in 64 bits.
constexpr std::int64_t largest_step = std::int64_t{1} << 30;
constexpr std::int64_t longest_axis = std::int64_t{1} << 56;

class ShapeRules {
public:
    ShapeRules(std::string_view operation, const Dimensions& x, std::string_view x_label, const Dimensions& w,
               std::string_view w_label)
        : operation_(operation), x_(x), x_label_(x_label), w_(w), w_label_(w_label) {}

    template <class... Parts>
    [[noreturn]] void refuse(const Parts&... parts) const {
        throw InvalidArgument(text(operation_, ": ", x_label_, " is ", to_string(x_), " and ", w_label_,
                                   " is ", to_string(w_), "; ", parts...));
    }

    [[nodiscard]] std::size_t count_axes() const {
        if (w_.size() < 3 || w_.size() > 5) {
            refuse(w_label_, " needs two axes of channels, and one to three of taps");
        }
        if (x_.size() != w_.size() && x_.size() != w_.size() - 1) {
            refuse(x_label_, " needs ", w_.size(), " axes, or ", w_.size() - 1, " without a batch");
        }
        if (std::ranges::min(x_) < 0 || std::ranges::min(w_) < 0) {
            refuse("no extent may be negative");
        }
        return static_cast<std::size_t>(w_.size() - 2);
    }

    /// `absent` stands in for an option without values.
    [[nodiscard]] Spatial per_axis(const Dimensions& values, const char* label, std::int64_t least,
                                   Spatial absent) const {
        const int axes = w_.size() - 2;
        if (values.size() > 1 && values.size() != axes) {
            throw InvalidArgument(text(operation_, ": ", label, " has ", values.size(),
                                       " values; it needs one",
                                       axes == 1 ? "" : text(", or ", axes, ", one for each axis")));
        }
        for (int axis = 0; axis < axes && values.size() > 0; ++axis) {
            const std::int64_t value = values[values.size() == 1 ? 0 : axis];
            if (value < least || value > largest_step) {
                throw InvalidArgument(
                    text(operation_, ": ", label, " is ", value, "; it must be from ", least, " to 2^30"));
            }
            absent[spatial_axes - static_cast<std::size_t>(axes - axis)] = value;
        }
        return absent;
    }

    [[nodiscard]] std::int64_t output_channels(std::int64_t channels, const ConvOptions& options) const {
        const std::int64_t groups = options.groups;
        if (groups < 1 || groups > largest_step) {
            throw InvalidArgument(text(operation_, ": groups is ", groups, "; it must be from 1 to 2^30"));
        }
        if (w_[0] % groups != 0) {
            refuse("the first axis of ", w_label_, " must be a multiple of the ", groups, " groups");
        }
        const std::int64_t across_groups = reach(w_[1] + 1, groups) - 1;
        if (const std::int64_t needed = options.transposed ? w_[0] : across_groups; channels != needed) {
            refuse(x_label_, " has ", channels, " channels, but ", w_label_,
                   groups == 1 ? "" : text(" with ", groups, " groups"), " needs ", needed, ".",
                   x_[x_.size() - 1] == needed
                       ? " Are they last? Give them before the pixels in the shape, and last in the strides."
                       : "");
        }
        return options.transposed ? across_groups : w_[0];
    }

    /// From the first of `count` points that are `step` apart to past the last.
    [[nodiscard]] std::int64_t reach(std::int64_t count, std::int64_t step) const {
        if (count - 1 > longest_axis / step) {
            refuse("the convolution reaches past 2^56 elements");
        }
        return (count - 1) * step + 1;
    }

private:
    std::string_view operation_;
    const Dimensions& x_;
    std::string_view x_label_;
    const Dimensions& w_;
    std::string_view w_label_;
};

} // namespace

ConvShape::ConvShape(std::string_view operation, const Dimensions& x, std::string_view x_label,
                     const Dimensions& w, std::string_view w_label, const ConvOptions& options)
    : groups_(options.groups), y_(x) {
    const ShapeRules rules(operation, x, x_label, w, w_label);
    axes_ = rules.count_axes();
    geometry_ = {.stride = rules.per_axis(options.stride, "stride", 1, geometry_.stride),
                 .dilation = rules.per_axis(options.dilation, "dilation", 1, geometry_.dilation),
                 .padding = rules.per_axis(options.padding, "padding", 0, {})};
    const Spatial after = rules.per_axis(options.padding_after, "padding_after", 0, geometry_.padding);
    const Spatial extra = rules.per_axis(options.output_padding, "output_padding", 0, {});
    if (!options.transposed && extra != Spatial{}) {
        throw InvalidArgument(text(operation, ": output_padding is only for a transposed convolution"));
    }
    const int channel_axis = x.size() - static_cast<int>(axes_) - 1;
    y_[channel_axis] = rules.output_channels(x[channel_axis], options);

    for (std::size_t spatial = spatial_axes - axes_; spatial < spatial_axes; ++spatial) {
        const auto from_end = static_cast<int>(spatial_axes - spatial);
        const int axis = x.size() - from_end;
        const std::int64_t taps = w[w.size() - from_end];
        std::int64_t& stride = geometry_.stride[spatial];
        std::int64_t& dilation = geometry_.dilation[spatial];
        if (taps == 0) {
            rules.refuse("a filter needs at least one tap along each axis");
        }
        const std::int64_t window = rules.reach(taps, dilation);
        const std::int64_t padding = geometry_.padding[spatial] + after[spatial];
        if (options.transposed) {
            if (extra[spatial] >= std::max(stride, dilation)) {
                throw InvalidArgument(text(operation, ": output_padding is ", extra[spatial],
                                           "; it must be less than the stride, ", stride,
                                           ", or the dilation, ", dilation));
            }
            y_[axis] = rules.reach(x[axis], stride) + window - 1 + extra[spatial] - padding;
            if (y_[axis] < 1) {
                rules.refuse("a padding of ", padding, " in all leaves nothing of the output's axis ", axis);
            }
        } else {
            const std::int64_t padded = rules.reach(x[axis], 1) + padding;
            if (padded < window) {
                rules.refuse("along axis ", axis, " a window spans ", window,
                             " pixels, but with padding there are ", padded);
            }
            y_[axis] = (padded - window) / stride + 1;
        }
        stride = (options.transposed ? x : y_)[axis] > 1 ? stride : 1;
        dilation = taps > 1 ? dilation : 1;
    }
}

Grid ConvShape::grid_of(const Tensor& tensor, Grid::Axis cut) const {
    Grid grid{tensor.data(), tensor.dtype(), {1, 1, 1, 1, 1, 1}};
    for (std::size_t from_end = 1; std::cmp_less_equal(from_end, tensor.rank()); ++from_end) {
        const std::size_t axis = from_end <= axes_ ? Grid::rank - from_end : Grid::depth - (from_end - axes_);
        grid.extents[axis] = tensor.shape()[tensor.rank() - static_cast<int>(from_end)];
        grid.strides[axis] = tensor.strides()[tensor.rank() - static_cast<int>(from_end)];
    }
    grid.extents[Grid::group] = groups_;
    grid.extents[cut] /= groups_;
    grid.strides[Grid::group] = groups_ == 1 ? 0 : grid.extents[cut] * grid.strides[cut];
    for (std::size_t axis = 0; axis < Grid::rank; ++axis) {
        grid.strides[axis] = grid.extents[axis] > 1 ? grid.strides[axis] : 0;
    }
    return grid;
}

Grid ConvShape::images(const Tensor& tensor) const {
    return grid_of(tensor, Grid::channel);
}

Grid ConvShape::filters(const Tensor& tensor) const {
    return grid_of(tensor, Grid::item);
}

} // namespace tilework::detail

tilework::Dimensions tilework::conv_shape(const Dimensions& x, const Dimensions& w,
                                          const ConvOptions& options) {
    return detail::ConvShape("conv", x, "x", w, "w", options).y();
}
