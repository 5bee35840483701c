// A convolution made up from its sizes, for `bench`, `compile` and replayed lines.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "commands/synthetic.hpp"
#include "conv/call.hpp"

namespace tilework::cli {

struct ConvDescription {
    Direction direction = Direction::forward;
    DType dtype = DType::f32;
    std::optional<DType> out_dtype = std::nullopt;
    std::int64_t batch = 1;
    /// Of x and of y, over all groups.
    std::int64_t channels = 1;
    std::int64_t out_channels = 1;
    /// x's pixels and w's taps, with a value for each axis.
    Dimensions size = {};
    Dimensions filter = {};
    OfEachTensor<Layout> layouts = {};
    /// Only the geometry and the precision count.
    ConvOptions options = {};
    /// output = activation(sum + bias) + residual
    bool bias = false;
    std::string activation = {};
    bool residual = false;
    /// x is all ones, as `bias_gradient_of` has it.
    bool sums_dy = false;

    /// Throws if they do not fit each other.
    [[nodiscard]] OfEachTensor<Dimensions> shapes() const;
};

/// The sums of dy over images and pixels: the gradient of a filter with one tap, on one channel of ones.
ConvDescription bias_gradient_of(const ConvDescription& convolution);

std::unique_ptr<Synthetic> make_conv(const ConvDescription& description);

} // namespace tilework::cli
