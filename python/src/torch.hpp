// PyTorch's DLPack exchange table.
#pragma once

#include <dlpack.h>

namespace tilework::python {

/// Null for a PyTorch without a table that these headers describe, or if PyTorch has not been imported.
const DLPackExchangeAPI* exchange_table();

} // namespace tilework::python
