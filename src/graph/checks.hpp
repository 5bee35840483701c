// Refuses a graph that is malformed.
#pragma once

#include "tilework/graph.hpp"

namespace tilework::graph::detail {

/// Symbolic extents that are spelt differently may still be equal. They pass here, and are not fused.
void check_graph(std::span<const Node> graph);

/// The axes of a tensor of this rank that are in neither list, in ascending order.
Axes other_axes(std::size_t rank, const Axes& first, const Axes& second = {});

/// The extents along these axes.
Shape along(const Shape& shape, const Axes& axes);

/// What a dot's factors give.
Shape shape_of_dot(const Contraction& contraction, const Shape& a, const Shape& b);

} // namespace tilework::graph::detail
