// Reads the lines of a text that came from a terminal, an editor or a web page.
#pragma once

#include <string>
#include <vector>

namespace tilework::cli {

/// "-" is standard input. The file is UTF-8, or UTF-16 with a byte-order mark. Colours are removed, and
/// typographic spaces and quotes become plain ones.
std::vector<std::string> read_lines(const std::string& path);

} // namespace tilework::cli
