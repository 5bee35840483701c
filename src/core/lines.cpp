// Reads lines as people and their editors leave them.
#include "core/lines.hpp"

#include <algorithm>
#include <charconv>

#include "core/per_process.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

/// Without its comment and the spaces around it.
std::string_view take_line(std::string_view& contents) {
    std::string_view line = contents.substr(0, contents.find_first_of("\r\n"));
    contents.remove_prefix(line.size());
    contents.remove_prefix(std::min<std::size_t>(contents.starts_with("\r\n") ? 2 : 1, contents.size()));
    line.remove_prefix(line.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    return trimmed(line.substr(0, line.find('#')));
}

} // namespace

std::string Format::header() const {
    return text(name, " ", version);
}

void Format::check_header(std::string_view line, std::string_view file) const {
    const std::string_view digits = line.starts_with(name) ? trimmed(line.substr(name.size())) : "";
    int found = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), found).ptr;
    if (end != digits.data() + digits.size() || found < 1) {
        const bool is_utf16 = line.starts_with("\xff\xfe") || line.starts_with("\xfe\xff");
        throw InvalidArgument(
            is_utf16 ? text(file, " is UTF-16; save it as UTF-8")
                     : text(file, " starts with ", excerpt(line), "; it must start with '", header(), "'"));
    }
    if (found > version) {
        throw Unsupported(
            text(file, " is ", name, " ", found, ", and this release of tilework reads up to ", version));
    }
}

std::vector<std::string> read_entries(std::string_view contents, const Format& format, std::string_view file,
                                      const std::function<void(std::string_view)>& read) {
    std::vector<std::string> warnings;
    std::size_t bad_lines = 0;
    bool is_first = true;
    for (std::size_t number = 1; !contents.empty(); ++number) {
        const std::string_view line = take_line(contents);
        if (line.empty()) {
            continue;
        }
        // Files that were joined have several headers.
        if (std::exchange(is_first, false) || line.starts_with(format.name)) {
            format.check_header(line, file);
            continue;
        }
        try {
            if (line.size() > max_line_bytes) {
                throw InvalidArgument(text("it has ", line.size(), " bytes; the limit is ", max_line_bytes));
            }
            read(line);
        } catch (const Error& fault) {
            if (++bad_lines > max_bad_lines) {
                throw InvalidArgument(text(file, " has more than ", max_bad_lines,
                                           " lines that cannot be read: ", warnings.front(), ", and so on"));
            }
            // A file of nothing but faults must not fill the memory with warnings.
            constexpr std::size_t most_kept = 1000;
            if (warnings.size() < most_kept) {
                warnings.push_back(text("skipped line ", number, " of ", file, ": ", fault.what()));
            }
        }
    }
    return warnings;
}

bool has_header(std::string_view contents) {
    while (!contents.empty()) {
        if (!take_line(contents).empty()) {
            return true;
        }
    }
    return false;
}

void warn_of(const std::vector<std::string>& warnings) {
    constexpr std::size_t shown = 10;
    for (std::size_t index = 0; index < std::min(shown, warnings.size()); ++index) {
        warn_once(warnings[index]);
    }
    if (warnings.size() > shown) {
        warn_once(text("skipped at least ", warnings.size() - shown, " more lines"));
    }
}

std::string_view trimmed(std::string_view words) {
    words.remove_prefix(std::min(words.find_first_not_of(" \t"), words.size()));
    return words.substr(0, words.find_last_not_of(" \t") + 1);
}

std::vector<std::string_view> split(std::string_view words, std::string_view separators) {
    std::vector<std::string_view> parts;
    for (std::size_t start = 0; start <= words.size();) {
        const std::size_t end = std::min(words.find_first_of(separators, start), words.size());
        parts.push_back(trimmed(words.substr(start, end - start)));
        start = end + 1;
    }
    return parts;
}

std::int64_t read_number(std::string_view label, std::string_view digits, Range range) {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc{} || end != digits.data() + digits.size() || value < range.least ||
        value > range.most) {
        throw InvalidArgument(text(label, " has ", excerpt(digits), "; it must be a whole number from ",
                                   range.least, " to ", range.most));
    }
    return value;
}

std::string excerpt(std::string_view foreign) {
    constexpr std::size_t longest = 80;
    std::string shown(foreign.substr(0, longest));
    std::ranges::replace_if(shown, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
    return text("'", shown, foreign.size() > longest ? "…'" : "'");
}

} // namespace tilework::detail
