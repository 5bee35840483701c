// The bindings behind `tilework.attention` and `attention_backward`.
#pragma once

#include <nanobind/nanobind.h>

namespace tilework::python {

void bind_attention(nanobind::module_& module);

} // namespace tilework::python
