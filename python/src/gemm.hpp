// The bindings behind `tilework.gemm` and `tilework.grouped_gemm`.
#pragma once

#include "framework.hpp"

namespace tilework::python {

/// Adds both, each with its `plan_` twin. They take all of the Python function's arguments by position.
void bind_gemm(nb::module_& module);

} // namespace tilework::python
