// Tells from an array's type and shape which kind of filter it is.
#pragma once

#include <cstdint>

#include "call.hpp"
#include "tilework/distance.hpp"

namespace tilework::python {

/// Refuses an array that could be meant in two ways. Its contents are never looked at.
Filter read_filter(Call& call, nb::handle value, std::int64_t queries, std::int64_t rows);

} // namespace tilework::python
