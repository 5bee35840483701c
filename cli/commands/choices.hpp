// Reads the options that subcommands share.
#pragma once

#include "commands/commands.hpp"
#include "tilework/distance.hpp"
#include "tilework/gemm.hpp"

namespace tilework::cli {

/// With the choices that are not types or layouts.
GemmOptions options_of(const GemmChoices& choices);
DistanceOptions options_of(const DistanceChoices& choices);

/// "cosine", or "minkowski (p = 3)"
std::string metric_title(const DistanceOptions& options);

/// Nothing unless the whole word is a number.
std::optional<double> parse_number(const std::string& word);

/// Nothing unless the whole word is a decimal integer.
std::optional<std::int64_t> parse_integer(std::string_view word);

Activation parse_optional_activation(const std::string& word);

/// Reads "1000000", "512M" or "1.5GiB", where each unit is 1024 of the one before. An empty word is 0.
std::size_t parse_bytes(const std::string& word, const char* flag);

/// Nothing for an option that was left out.
std::optional<DType> parse_optional_dtype(const std::string& type_name);

} // namespace tilework::cli
