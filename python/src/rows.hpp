// The bindings behind `tilework.softmax`, `layer_norm` and `rms_norm`.
#pragma once

#include "framework.hpp"

namespace tilework::python {

void bind_rows(nb::module_& module);

} // namespace tilework::python
