// A call for a convolution or one of its gradients, and the orders that its tensors' axes have in memory.
#pragma once

#include <cstdint>
#include <string_view>

#include "tilework/conv.hpp"

namespace tilework::cli {

enum class Direction : std::uint8_t { forward, backward_data, backward_weight };

std::string_view name(Direction direction);

/// Something of each of x, w and y.
template <class Value>
struct OfEachTensor {
    Value x;
    Value w;
    Value y;

    /// A direction's inputs, in the library's order, and its output.
    [[nodiscard]] const Value& first(Direction direction) const {
        return direction == Direction::forward ? x : y;
    }
    [[nodiscard]] const Value& second(Direction direction) const {
        return direction == Direction::backward_weight ? x : w;
    }
    [[nodiscard]] const Value& output(Direction direction) const {
        return direction == Direction::forward ? y : direction == Direction::backward_data ? x : w;
    }
};

struct ConvCall {
    Direction direction;
    Tensor first;
    Tensor second;
    Tensor output;
    ConvOptions options;

    [[nodiscard]] Plan plan() const;
    void run(const Plan& plan) const;
};

/// Where a tensor's first two axes lie in memory: an image's N and C, or a filter's O and I.
enum class Layout : std::uint8_t { nchw, nhwc, chwn, hwcn };

/// "nhwc" for images and "ohwi" for filters, whatever the number of axes.
std::string_view image_layout_name(Layout layout);
std::string_view filter_layout_name(Layout layout);

/// Moves between the library's order of a tensor's axes and their order in memory.
class AxisOrder {
public:
    /// The last `spatial_axes` of the library's axes are pixels or taps. One or two come before them.
    AxisOrder(Layout layout, int rank, int spatial_axes);

    [[nodiscard]] Dimensions to_stored(const Dimensions& values) const;
    [[nodiscard]] Dimensions from_stored(const Dimensions& values) const;

    /// The same memory in the library's order. A tensor with too few axes gains leading ones, as in NumPy.
    [[nodiscard]] Tensor view(const Tensor& stored) const;

private:
    /// The library's axes, outermost first.
    Dimensions axes_;
};

} // namespace tilework::cli
