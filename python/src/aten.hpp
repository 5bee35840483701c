// The kernel that PyTorch's dispatcher calls. It repeats what `tilework.torch` did with the last such call.
#pragma once

#include "framework.hpp"

namespace tilework::python {

/// Adds `Router`, `Shortcut` and `Multiplier`.
void bind_aten(nb::module_& module);

} // namespace tilework::python
