// Where XLA's handler enters the library. It runs on XLA's threads, without the GIL.
#pragma once

#include "../tilework/jax/request.h"

namespace tilework::python {

/// Returns null, or an error's text, which lasts until this thread's next call.
const char* run_for_xla(const TileworkRequest* request) noexcept;

} // namespace tilework::python
