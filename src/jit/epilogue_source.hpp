// Writes an epilogue program as device code.
#pragma once

#include <string>

#include "core/program.hpp"

namespace tilework::detail::jit {

/// Defines `struct Function`, whose call takes the accumulator and each operand. Its data are the program's
/// constants, so new numbers need no new kernel. It is built from names of ours alone. If the program has
/// sinks, the call returns an Array of the result and their values. Unless it is `gated`, one accumulator
/// stands for both.
std::string function_source(const Program& program, bool gated);

} // namespace tilework::detail::jit
