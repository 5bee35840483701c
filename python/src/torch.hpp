// PyTorch's DLPack exchange table.
#pragma once

#include <dlpack.h>

#include "framework.hpp"

namespace tilework::python {

/// Null for a PyTorch without a table that these headers describe, or if PyTorch has not been imported.
const DLPackExchangeAPI* exchange_table();

/// Throws Unsupported where `exchange_table` is null.
const DLPackExchangeAPI& required_exchange_table();

/// For the name of an attribute that every call reads.
nb::object interned(const char* text);

} // namespace tilework::python
