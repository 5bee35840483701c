// The shapes of a convolution's tensors, and the geometry that its options describe.
#pragma once

#include <string_view>

#include "ops/conv/problem.hpp"
#include "tilework/conv.hpp"

namespace tilework::detail {

/// In the caller's terms: x is the input even of a transposed convolution.
class ConvShape {
public:
    /// The labels name x and w in a refusal.
    ConvShape(std::string_view operation, const Dimensions& x, std::string_view x_label, const Dimensions& w,
              std::string_view w_label, const ConvOptions& options);

    [[nodiscard]] const Dimensions& y() const { return y_; }
    [[nodiscard]] const Geometry& geometry() const { return geometry_; }

    /// Of a tensor with x's shape or y's.
    [[nodiscard]] Grid images(const Tensor& tensor) const;
    [[nodiscard]] Grid filters(const Tensor& tensor) const;

private:
    /// The axis of the tensor that has all groups becomes `cut`.
    [[nodiscard]] Grid grid_of(const Tensor& tensor, Grid::Axis cut) const;

    std::size_t axes_;
    std::int64_t groups_;
    Dimensions y_;
    Geometry geometry_;
};

} // namespace tilework::detail
