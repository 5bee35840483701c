// Reads the lines of a text that came from a terminal, an editor or a web page.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace tilework::cli {

/// "-" is standard input. The file is UTF-8, or UTF-16 with a byte-order mark. Colours are removed, and
/// typographic spaces and quotes become plain ones.
void read_lines(const std::string& path, const std::function<void(const std::string&)>& take);

/// For a text that has more than `limit` of `unit`, such as lines.
[[noreturn]] void refuse_large_text(const std::string& path, std::size_t limit, std::string_view unit);

} // namespace tilework::cli
