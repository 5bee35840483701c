// The bindings behind `tilework.pairwise_distance` and `tilework.knn`.
#pragma once

#include "framework.hpp"

namespace tilework::python {

void bind_distances(nb::module_& module);

} // namespace tilework::python
