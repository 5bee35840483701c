// Grows a product's epilogue over the work that follows it.
#pragma once

#include "graph/products.hpp"

namespace tilework::graph::detail {

/// Claims the nodes that it takes, and adds to `remarks` why it left each of their users.
Fusion grow(Flow& flow, const Product& product, std::vector<Remark>& remarks);

} // namespace tilework::graph::detail
