// Plans of convolutions for a target, over tensors that have no memory.
#pragma once

#include <array>

#include "tilework/conv.hpp"

namespace tilework::test {

inline Tensor channels_last(DType type, const Dimensions& shape) {
    Dimensions strides = shape;
    strides[1] = 1;
    strides[0] = shape[1];
    for (int axis = shape.size() - 1; axis > 1; --axis) {
        strides[axis] = strides[0];
        strides[0] *= shape[axis];
    }
    return {nullptr, type, shape, strides, {}};
}

/// The convolution, the gradient of x and that of w.
inline std::array<Plan, 3> conv_plans(const Tensor& x, const Tensor& w, const ConvOptions& options) {
    const Dimensions shape = conv_shape(x.shape(), w.shape(), options);
    const Tensor y =
        x.strides()[1] == 1 ? channels_last(x.dtype(), shape) : Tensor(nullptr, x.dtype(), shape);
    return {plan_conv(x, w, y, options), plan_conv_backward_data(y, w, x, options),
            plan_conv_backward_weight(y, x, w, options)};
}

/// A 3×3 layer of f16 from the middle of ResNet-50.
inline std::array<Plan, 3> layer_plans(const std::string& target, const std::string& kernel = "") {
    return conv_plans(channels_last(DType::f16, {64, 128, 28, 28}),
                      channels_last(DType::f16, {128, 128, 3, 3}),
                      {.padding = {1}, .target = target, .kernel = kernel});
}

} // namespace tilework::test
