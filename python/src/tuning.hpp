// Tuning and packs in the extension.
#pragma once

#include <nanobind/nanobind.h>

namespace tilework::python {

void bind_tuning(nanobind::module_& module);

} // namespace tilework::python
