// Compiles kernels for AMD GPUs with the best compiler on the machine.
#pragma once

#include <string>

#include "jit/disk_cache.hpp"
#include "tilework/kernel/targets.hpp"

namespace tilework::detail::jit {

/// Throws Unsupported if every compiler is missing or too old for the target.
void require_amd_compiler(const kernel::Target& target);

/// Gives the code object of `source`, which may include the kernel headers. The log names the compiler.
/// Throws Unsupported if every compiler is missing or too old for the target, and Error if it fails.
Binary compile_code_object(const std::string& source, const kernel::Target& target);

/// The first error of the compiler in use on `source`, with its name. Empty if it has none, and also where
/// there is no compiler to ask. The answer is kept for the life of the process.
std::string objection_to(const std::string& source, const kernel::Target& target);

} // namespace tilework::detail::jit
