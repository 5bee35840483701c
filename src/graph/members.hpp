// The nodes that a product's epilogue takes in.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "graph/products.hpp"

namespace tilework::graph::detail {

/// Which halves of the product's columns a value is made of. One of the whole width has neither bit.
enum Halves : std::uint8_t { whole_width = 0, first_half = 1, second_half = 2, both_halves = 3 };

struct Member {
    Frame frame;
    Halves halves = whole_width;
};

/// The product and the nodes after it, by index.
using Members = std::map<int, Member>;

/// Whether the node, or a view of it, is an output or has a user that is not a member.
bool is_read_outside(const Flow& flow, const Members& members, int node);

/// The members that a call must write. None is a view.
std::vector<int> results_of(const Flow& flow, const Members& members);

/// If the node is element-wise or a conversion, why no epilogue can compute it. Empty if one can.
std::string refusal_of_step(const Flow& flow, int index);

} // namespace tilework::graph::detail
