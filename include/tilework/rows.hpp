// Softmax, layer norm and RMS norm along a tensor's last axis.
#pragma once

#include <optional>
#include <string>

#include "tilework/gemm.hpp"

namespace tilework {

/// x is f16, bf16, f32 or f64. y has its shape, and one of those types or FP8, which saturates.
struct RowOptions {
    /// For the norms: vectors as long as a row, which multiply the result and are then added to it.
    std::optional<Tensor> weight = std::nullopt;
    std::optional<Tensor> bias = std::nullopt;
    /// For the norms: added to the variance, or to the mean square.
    double eps = 1e-5;
    /// For the norms: added to x first. The sum is rounded to x's type, and `sum` gets it. Both are like x.
    std::optional<Tensor> residual = std::nullopt;
    std::optional<Tensor> sum = std::nullopt;
    /// Multiplies the result just before it is rounded. A tensor is one f32.
    Scale scale_d = {};

    /// These five are as in GemmOptions.
    std::optional<Device> device = std::nullopt;
    std::string target = {};
    std::string kernel = {};
    Stream stream = nullptr;
    Workspace workspace = {};
};

/// Each computes in f32, or in f64 for f64. Either output may be exactly x or the residual.
TILEWORK_API void softmax(const Tensor& x, const Tensor& y, const RowOptions& options = {});
TILEWORK_API void layer_norm(const Tensor& x, const Tensor& y, const RowOptions& options = {});
TILEWORK_API void rms_norm(const Tensor& x, const Tensor& y, const RowOptions& options = {});

/// Each checks the call and chooses its kernel. It neither compiles nor runs that kernel.
TILEWORK_API Plan plan_softmax(const Tensor& x, const Tensor& y, const RowOptions& options = {});
TILEWORK_API Plan plan_layer_norm(const Tensor& x, const Tensor& y, const RowOptions& options = {});
TILEWORK_API Plan plan_rms_norm(const Tensor& x, const Tensor& y, const RowOptions& options = {});

/// Each runs `plan` on other tensors and numbers. Shapes, strides, types and alignment to 16 bytes must be
/// those that it was made for.
TILEWORK_API void softmax(const Plan& plan, const Tensor& x, const Tensor& y, const RowOptions& options = {});
TILEWORK_API void layer_norm(const Plan& plan, const Tensor& x, const Tensor& y,
                             const RowOptions& options = {});
TILEWORK_API void rms_norm(const Plan& plan, const Tensor& x, const Tensor& y,
                           const RowOptions& options = {});

} // namespace tilework
