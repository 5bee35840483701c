// Follows the axes of a product through reshapes, transposes and broadcasts, with symbolic extents.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tilework/graph.hpp"

namespace tilework::graph::detail {

Extent operator*(const Extent& x, const Extent& y);

/// Nothing unless `y` divides `x` whatever the symbols stand for.
std::optional<Extent> quotient(const Extent& x, const Extent& y);

Extent elements(const Shape& shape);

std::string to_text(const Shape& shape);

/// The digit (index / stride) % extent of the index along one of a product's axes.
struct Digit {
    int axis = 0;
    Extent stride;
    Extent extent;

    friend bool operator==(const Digit&, const Digit&) = default;
};

using Digits = std::vector<Digit>;

/// For each axis of a tensor, the digits that it is made of, the slowest first. None has one element.
using Frame = std::vector<Digits>;

/// The axes of a tensor that are, together and in this order, all of the product's `axis`.
void assign(Frame& frame, const Shape& shape, const Axes& axes, int axis);

/// Nothing if the new axes do not cut the digits into whole ones.
std::optional<Frame> reshaped(const Frame& frame, const Shape& shape);

/// The frame of a node's input from that of the node, which is a view or element-wise.
std::optional<Frame> frame_of_input(const Node& node, const Frame& frame, const Node& input);

/// A node, and where its elements lie among the product's.
struct Placed {
    int node = 0;
    Frame frame;

    friend bool operator==(const Placed&, const Placed&) = default;
};

/// With an axis for each of `wanted`. Nothing unless the tensor has all or none of each, and no other digit.
std::optional<View> view_as(const Placed& tensor, DType dtype, const Digits& wanted);

} // namespace tilework::graph::detail
