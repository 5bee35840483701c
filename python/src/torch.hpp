// PyTorch's DLPack exchange table.
#pragma once

#include <dlpack.h>

#include "framework.hpp"

namespace tilework::python {

/// Throws Unsupported for a PyTorch without a table that these headers describe.
const DLPackExchangeAPI& required_exchange_table();

/// For the name of an attribute that every call reads.
nb::object interned(const char* text);

} // namespace tilework::python
