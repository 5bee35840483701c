// The bindings behind `tilework.gemm` and `tilework.grouped_gemm`.
#pragma once

#include "framework.hpp"

namespace tilework::python {

void bind_gemm(nb::module_& module);

} // namespace tilework::python
