// Reads the options that every GEMM subcommand takes.
#pragma once

#include "commands/commands.hpp"
#include "tilework/gemm.hpp"

namespace tilework::cli {

/// With the choices that are not types or layouts.
GemmOptions options_of(const GemmChoices& choices);

/// Nothing for an option that was left out.
std::optional<DType> parse_optional_dtype(const std::string& type_name);

} // namespace tilework::cli
