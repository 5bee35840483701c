// Convolution over one to three axes, and its two gradients.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tilework/gemm.hpp"

namespace tilework {

/// Shapes are PyTorch's, and strides alone say whether channels come first or last in memory:
/// x is N×C×[D×][H×]W, w is K×(C/groups)×[T×][R×]S, and y is N×K×…. x and y may both lack N.
struct ConvOptions {
    /// Each has one value for all axes, or one for each, or none for its default.
    Dimensions stride = {};
    Dimensions padding = {};
    Dimensions dilation = {};
    std::int64_t groups = 1;
    /// The zeros after each axis, if they differ from `padding`, which then counts those before it.
    Dimensions padding_after = {};

    /// The convolution's adjoint, with w as C×(K/groups)×…. Padding then crops y.
    bool transposed = false;
    /// Of a transposed convolution: further elements at the end of y, fewer than the stride or the dilation.
    Dimensions output_padding = {};

    /// One value for each channel of the output, added before the activation or the epilogue.
    std::optional<Tensor> bias = std::nullopt;
    Activation activation = Activation::none;
    /// In place of the activation. `acc` includes the bias, and tensors broadcast against the output.
    Expression epilogue = {};

    /// `tf32x3` runs as f32, and the plan says so.
    Precision precision = Precision::f32;

    /// These five are as in GemmOptions.
    std::optional<Device> device = std::nullopt;
    std::string target = {};
    std::string kernel = {};
    Stream stream = nullptr;
    Workspace workspace = {};
};

/// y's shape. Throws if the shapes and the options do not fit.
TILEWORK_API Dimensions conv_shape(const Dimensions& x, const Dimensions& w, const ConvOptions& options = {});

/// The output's usual type for inputs of these two: theirs, or i32 for integers.
TILEWORK_API DType conv_dtype(DType first, DType second);

/// y = epilogue(x ⋆ w). The output of each direction may also be an operand of its epilogue.
TILEWORK_API void conv(const Tensor& x, const Tensor& w, const Tensor& y, const ConvOptions& options = {});

/// The gradients of x and of w, for the convolution that the options describe. Both are deterministic.
TILEWORK_API void conv_backward_data(const Tensor& dy, const Tensor& w, const Tensor& dx,
                                     const ConvOptions& options = {});
TILEWORK_API void conv_backward_weight(const Tensor& dy, const Tensor& x, const Tensor& dw,
                                       const ConvOptions& options = {});

/// Each checks the call and chooses its kernel. It neither compiles nor runs that kernel.
TILEWORK_API Plan plan_conv(const Tensor& x, const Tensor& w, const Tensor& y,
                            const ConvOptions& options = {});
TILEWORK_API Plan plan_conv_backward_data(const Tensor& dy, const Tensor& w, const Tensor& dx,
                                          const ConvOptions& options = {});
TILEWORK_API Plan plan_conv_backward_weight(const Tensor& dy, const Tensor& x, const Tensor& dw,
                                            const ConvOptions& options = {});

/// Each runs `plan` on other tensors and numbers. Shapes, strides, types, alignment to 16 bytes, the geometry
/// and the form of the epilogue must be those that it was made for.
TILEWORK_API void conv(const Plan& plan, const Tensor& x, const Tensor& w, const Tensor& y,
                       const ConvOptions& options = {});
TILEWORK_API void conv_backward_data(const Plan& plan, const Tensor& dy, const Tensor& w, const Tensor& dx,
                                     const ConvOptions& options = {});
TILEWORK_API void conv_backward_weight(const Plan& plan, const Tensor& dy, const Tensor& x, const Tensor& dw,
                                       const ConvOptions& options = {});

} // namespace tilework
