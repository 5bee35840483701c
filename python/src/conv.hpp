// The bindings behind `tilework.conv` and its two gradients.
#pragma once

#include "framework.hpp"

namespace tilework::python {

void bind_convolutions(nb::module_& module);

} // namespace tilework::python
