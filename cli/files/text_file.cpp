// Reads the lines of a text that came from a terminal, an editor or a web page.
#include "files/text_file.hpp"

#include <iconv.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string_view>

#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

constexpr std::size_t max_text_mebibytes = 256;
constexpr std::size_t max_text_lines = std::size_t{1} << 22U;

std::string read_bytes(const std::string& path) {
    const bool is_input = path == "-";
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened(
        is_input ? nullptr : std::fopen(path.c_str(), "rb"), std::fclose);
    std::FILE* file = is_input ? stdin : opened.get();
    const auto require_room = [&](std::size_t size) {
        if (size > max_text_mebibytes << 20U) {
            refuse_large_text(path, max_text_mebibytes, "MiB");
        }
    };
    std::string bytes;
    // A pipe tells no size, so what arrives is counted too.
    if (struct stat status{};
        file != nullptr && fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode)) {
        require_room(static_cast<std::size_t>(status.st_size));
        bytes.reserve(static_cast<std::size_t>(status.st_size));
    }
    std::array<char, BUFSIZ> part{};
    while (file != nullptr && std::feof(file) == 0 && std::ferror(file) == 0) {
        const std::size_t count = std::fread(part.data(), 1, part.size(), file);
        require_room(bytes.size() + count);
        bytes.append(part.data(), count);
    }
    if (file == nullptr || std::ferror(file) != 0) {
        throw InvalidArgument("cannot read " + path + ": " + std::strerror(errno));
    }
    return bytes;
}

std::string from_utf16(std::string bytes, const std::string& path) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == reinterpret_cast<iconv_t>(-1)) {
        throw Unsupported(path + " is UTF-16, which this system cannot convert; save it as UTF-8");
    }
    std::string converted(2 * bytes.size(), '\0');
    char* from = bytes.data();
    char* to = converted.data();
    std::size_t left = bytes.size();
    std::size_t room = converted.size();
    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    if (left > 0) {
        throw InvalidArgument(path + " starts as UTF-16, but is damaged at byte " +
                              std::to_string(bytes.size() - left));
    }
    return converted.erase(converted.size() - room);
}

struct Replacement {
    std::string_view from;
    std::string_view to;
};

constexpr std::array<Replacement, 10> replacements = {{{"\ufeff", ""},
                                                       {"\u200b", ""},
                                                       {"\u00a0", " "},
                                                       {"\u2009", " "},
                                                       {"\u202f", " "},
                                                       {"\u3000", " "},
                                                       {"\u2018", "'"},
                                                       {"\u2019", "'"},
                                                       {"\u201c", "\""},
                                                       {"\u201d", "\""}}};

std::string plain(std::string_view line) {
    std::string result;
    while (!line.empty()) {
        const auto* replacement = line.front() >= ' ' && line.front() <= '~'
                                      ? replacements.end()
                                      : std::ranges::find_if(replacements, [&](const Replacement& pair) {
                                            return line.starts_with(pair.from);
                                        });
        std::size_t taken = 1;
        if (replacement != replacements.end()) {
            result += replacement->to;
            taken = replacement->from.size();
        } else if (line.starts_with("\x1b[")) {
            taken = std::min(line.find_first_not_of("0123456789;?", 2), line.size() - 1) + 1;
        } else {
            result += line.front() == '\t' ? ' ' : line.front();
        }
        line.remove_prefix(taken);
    }
    return result;
}

} // namespace

void refuse_large_text(const std::string& path, std::size_t limit, std::string_view unit) {
    throw InvalidArgument(text(path, " is too large; the limit is ", limit, ' ', unit,
                               ". Split it, or keep each command once with grep and sort -u."));
}

void read_lines(const std::string& path, const std::function<void(const std::string&)>& take) {
    std::string bytes = read_bytes(path);
    if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
        bytes = from_utf16(bytes, path);
    }
    // Beside line feeds, a lone carriage return is a progress bar's, and an editor does not count it as a
    // line.
    const char line_end = bytes.find('\n') == std::string::npos ? '\r' : '\n';
    if (static_cast<std::size_t>(std::ranges::count(bytes, line_end)) > max_text_lines) {
        refuse_large_text(path, max_text_lines, "lines");
    }
    for (std::string_view rest = bytes; !rest.empty();) {
        const std::size_t end = std::min(rest.find(line_end), rest.size());
        take(plain(rest.substr(0, end)));
        rest.remove_prefix(std::min(end + 1, rest.size()));
    }
}

} // namespace tilework::cli
