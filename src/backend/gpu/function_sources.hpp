// Tells what a kernel would compile.
#pragma once

#include "backend/backend.hpp"

namespace tilework::detail::gpu {

/// The source of each launch. It needs no compiler.
std::vector<std::string> sources_of(const Kernel& kernel);

} // namespace tilework::detail::gpu
