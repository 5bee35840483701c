// A call for a convolution or one of its gradients, and the orders that its tensors' axes have in memory.
#include "conv/call.hpp"

#include <array>

namespace tilework::cli {

std::string_view name(Direction direction) {
    return std::array{"forward", "backward_data", "backward_weight"}.at(static_cast<std::size_t>(direction));
}

Plan ConvCall::plan() const {
    constexpr std::array planners = {plan_conv, plan_conv_backward_data, plan_conv_backward_weight};
    return planners.at(static_cast<std::size_t>(direction))(first, second, output, options);
}

void ConvCall::run(const Plan& plan) const {
    using Runner = void (*)(const Plan&, const Tensor&, const Tensor&, const Tensor&, const ConvOptions&);
    constexpr std::array<Runner, 3> runners = {conv, conv_backward_data, conv_backward_weight};
    runners.at(static_cast<std::size_t>(direction))(plan, first, second, output, options);
}

std::string_view image_layout_name(Layout layout) {
    return std::array{"nchw", "nhwc", "chwn", "hwcn"}.at(static_cast<std::size_t>(layout));
}

std::string_view filter_layout_name(Layout layout) {
    return std::array{"oihw", "ohwi", "ihwo", "hwio"}.at(static_cast<std::size_t>(layout));
}

AxisOrder::AxisOrder(Layout layout, int rank, int spatial_axes) {
    const int channel = rank - spatial_axes - 1;
    for (const char letter : image_layout_name(layout)) {
        if (letter == 'c') {
            axes_.push_back(channel);
        } else if (letter == 'n' && channel > 0) {
            axes_.push_back(0);
        } else if (letter == 'h') {
            for (int axis = channel + 1; axis < rank; ++axis) {
                axes_.push_back(axis);
            }
        }
    }
}

Dimensions AxisOrder::to_stored(const Dimensions& values) const {
    Dimensions stored;
    for (const std::int64_t axis : axes_) {
        stored.push_back(values[static_cast<int>(axis)]);
    }
    return stored;
}

Dimensions AxisOrder::from_stored(const Dimensions& values) const {
    Dimensions ordered = values;
    for (int place = 0; place < axes_.size(); ++place) {
        ordered[static_cast<int>(axes_[place])] = values[place];
    }
    return ordered;
}

Tensor AxisOrder::view(const Tensor& stored) const {
    // Further axes stay in front, where the library judges them.
    const int surplus = stored.rank() - axes_.size();
    const auto rearranged = [&](const Dimensions& values, std::int64_t absent) {
        Dimensions result;
        Dimensions own;
        for (int axis = std::min(surplus, 0); axis < values.size(); ++axis) {
            (axis < surplus ? result : own).push_back(axis < 0 ? absent : values[axis]);
        }
        for (const std::int64_t value : from_stored(own)) {
            result.push_back(value);
        }
        return result;
    };
    return {stored.data(), stored.dtype(), rearranged(stored.shape(), 1), rearranged(stored.strides(), 0),
            stored.device()};
}

} // namespace tilework::cli
