// The bindings of the graph rewriter, for the adapters of PyTorch and JAX.
#pragma once

#include "framework.hpp"

namespace tilework::python {

void bind_graph(nb::module_& module);

} // namespace tilework::python
