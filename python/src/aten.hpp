// The parts of `tilework.torch` that run in every call of one of PyTorch's operators.
#pragma once

#include "framework.hpp"

namespace tilework::python {

/// Adds `Signer` and `Multiplier`.
void bind_aten(nb::module_& module);

} // namespace tilework::python
