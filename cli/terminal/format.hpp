// Numbers, quantities and tables as people read them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "core/text.hpp"

namespace tilework::cli {

using detail::text;

std::string fixed(double value, int decimals);

/// "176.3 µs"
std::string format_seconds(double seconds);

/// "779.6 TFLOP/s"
std::string format_rate(double operations_per_second);

/// "50 MiB"
std::string format_bytes(std::size_t bytes);

/// Quotes text that came from a file, cut to a readable length and without control characters.
std::string quote(std::string_view foreign);

std::string lower_case(std::string_view words);

/// Rows of cells; the first holds the headings.
using Table = std::vector<std::vector<std::string>>;

/// A line with each cell padded to its column's width, if it has one.
std::string format_row(const std::vector<std::string>& cells, const std::vector<std::size_t>& widths);

/// A line for each row, with the columns aligned.
std::string format_table(const Table& table);

} // namespace tilework::cli
