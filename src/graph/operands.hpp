// Where an epilogue's operands come from: the work that makes them, and the axes that they need.
#pragma once

#include <set>

#include "graph/members.hpp"

namespace tilework::graph::detail {

/// The element-wise nodes and views that nothing but the members reads, and that an epilogue does as cheaply.
std::set<int> side_work(const Flow& flow, const Product& product, const Members& members);

/// Goes up through views.
Placed source_of(const Flow& flow, const Product& product, Placed operand);

/// Of a value with these halves. `inner_rows` is as for `Product::output_axes`.
std::optional<View> view_in(const Flow& flow, const Product& product, const Placed& tensor, Halves halves,
                            const Extent& inner_rows);

/// An operand such as one for each sequence of a batch repeats along a part of the rows. Then the rows must
/// become a batch, of so many each. It is 1 if the operand needs no batch, and nothing if none would do.
std::optional<Extent> inner_rows_for(const Flow& flow, const Product& product, const Placed& source,
                                     Halves halves);

} // namespace tilework::graph::detail
