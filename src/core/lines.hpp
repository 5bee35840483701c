// What recordings and tuning files share: a header with a version, then a line for each entry.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tilework::detail {

inline constexpr std::size_t max_text_file_bytes = std::size_t{64} << 20U;
inline constexpr std::size_t max_line_bytes = std::size_t{16} << 10U;
/// Each costs an exception, so a large file of nothing else would take minutes to read.
inline constexpr std::size_t max_bad_lines = 10'000;

struct Format {
    /// The header's first word.
    std::string_view name;
    /// The newest that this release reads, and the one that it writes.
    int version;

    [[nodiscard]] std::string header() const;
    /// Throws InvalidArgument for another format's header, and Unsupported for a newer version's.
    void check_header(std::string_view line, std::string_view file) const;
};

/// Calls `read` with each entry, as a part of `contents` without its comment and the spaces around it. Gives
/// a warning for each one on which that throws Error, and throws for a bad header or too many bad lines.
std::vector<std::string> read_entries(std::string_view contents, const Format& format, std::string_view file,
                                      const std::function<void(std::string_view)>& read);

/// False for contents with nothing but comments and blank lines.
bool has_header(std::string_view contents);

/// Prints the first few, and counts the rest.
void warn_of(const std::vector<std::string>& warnings);

std::string_view trimmed(std::string_view words);

/// The trimmed parts between separators. Any of `separators` is one.
std::vector<std::string_view> split(std::string_view words, std::string_view separators);

struct Range {
    std::int64_t least;
    std::int64_t most;
};

/// `label` names it in the refusal.
std::int64_t read_number(std::string_view label, std::string_view digits, Range range);

/// Text from a file, in quotes, cut to a readable length and without control characters.
std::string excerpt(std::string_view foreign);

} // namespace tilework::detail
