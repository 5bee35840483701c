// Writes a product and its members as one call.
#pragma once

#include <string>

#include "graph/members.hpp"

namespace tilework::graph::detail {

struct Draft {
    Fusion fusion = {};
    /// If not empty, the limit that the call would pass.
    std::string refusal = {};
};

/// It also takes in the element-wise work that only the members read, if that saves traffic.
Draft write_fusion(const Flow& flow, const Product& product, const Members& members);

} // namespace tilework::graph::detail
