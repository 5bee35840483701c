// Finds the activations that a framework has spelt out.
#pragma once

#include "graph/flow.hpp"

namespace tilework::graph::detail {

/// The last node of each becomes one function of the first one's input. The others stay for any other users.
void recognise_activations(Flow& flow);

} // namespace tilework::graph::detail
