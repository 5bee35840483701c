// A pack is a header, the checksum of all that follows, its origin, and then each kernel's sizes and bytes.
#include "jit/pack.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/checksum.hpp"
#include "core/files.hpp"
#include "core/lines.hpp"
#include "core/text.hpp"
#include "jit/headers.hpp"
#include "tilework/error.hpp"
#include "tilework/version.hpp"

namespace tilework::detail::jit {
namespace {

constexpr Format format{"tilework-pack", 1};

std::string_view take(std::string_view& rest, std::size_t bytes) {
    const std::string_view taken = rest.substr(0, bytes);
    rest.remove_prefix(taken.size());
    return taken;
}

std::string_view take_line(std::string_view& rest) {
    const std::string_view line = take(rest, std::min(rest.find('\n'), max_line_bytes));
    take(rest, 1);
    return line;
}

std::string checksum_line(std::string_view body) {
    return text("checksum ", fnv1a(body));
}

} // namespace

std::string this_build() {
    return text("tilework ", version(), " headers ", headers_digest());
}

bool is_current(const Pack& pack) {
    return pack.build.ends_with(headers_digest());
}

std::string write_pack(const Pack& pack) {
    std::string body =
        text(pack.build, "\n", pack.targets, "\n", pack.recording.size(), "\n", pack.recording);
    for (const auto& [key, code] : pack.kernels) {
        const auto& [target, source] = key;
        body.append(text(target, " ", source.size(), " ", code.size(), "\n")).append(source).append(code);
    }
    return text(format.header(), "\n", checksum_line(body), "\n") + body;
}

Pack parse_pack(std::string_view contents, std::string_view file) {
    format.check_header(take_line(contents), file);
    if (const std::string_view checksum = take_line(contents); checksum != checksum_line(contents)) {
        throw InvalidArgument(text(file, " is damaged or cut short: its checksum is wrong"));
    }
    const auto part = [&](std::string_view size) {
        const std::int64_t bytes = read_number(text("a size in ", file), size, {1, std::ssize(contents)});
        return std::string(take(contents, static_cast<std::size_t>(bytes)));
    };
    Pack pack;
    pack.build = take_line(contents);
    pack.targets = take_line(contents);
    pack.recording = part(take_line(contents));
    while (!contents.empty()) {
        const std::vector<std::string_view> words = split(take_line(contents), " ");
        if (words.size() != 3) {
            throw InvalidArgument(text(file, " is damaged: a kernel lacks its target and sizes"));
        }
        std::string source = part(words[1]);
        pack.kernels[{std::string(words[0]), std::move(source)}] = part(words[2]);
    }
    return pack;
}

void check_start_of_pack(std::string_view start, std::string_view file) {
    const std::string_view line =
        start.substr(0, std::min(start.substr(0, max_line_bytes).find('\n'), max_line_bytes));
    const bool is_whole = line.size() < start.size();
    if (is_whole || !format.name.starts_with(line.substr(0, format.name.size()))) {
        format.check_header(line, file);
    }
}

bool is_pack_file(const std::string& file) {
    // Looking into a pipe would take its first bytes away.
    if (std::error_code unknown; !std::filesystem::is_regular_file(file, unknown)) {
        return false;
    }
    std::string start(format.name.size(), '\0');
    std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
    return start == format.name;
}

Pack read_pack(const std::string& file, const std::string& path) {
    // Reading would find this out only after it had filled that much memory.
    if (std::error_code unknown; std::filesystem::file_size(file, unknown) > max_pack_bytes && !unknown) {
        throw InvalidArgument(text(path, " is too large; the limit is ", max_pack_bytes >> 20U, " MiB"));
    }
    const auto check = [&](std::string_view start) { check_start_of_pack(start, path); };
    return parse_pack(read_existing_file(file, max_pack_bytes, check), path);
}

} // namespace tilework::detail::jit
