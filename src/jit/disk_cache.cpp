// An entry is a line "tilework-kernel 1 <key bytes> <log bytes> <code bytes> <checksum>", then those three.
// It holds its whole key, so two keys with one file name cannot be confused.
#include "jit/disk_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <tuple>
#include <utility>

#include "core/checksum.hpp"
#include "core/temporaries.hpp"
#include "core/text.hpp"

namespace tilework::detail::jit {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view entry_format = "tilework-kernel 1";

/// A kernel takes well under a megabyte.
constexpr std::uintmax_t max_entry_bytes = 64 << 20;

std::string entry(const std::string& key, const Binary& binary) {
    const std::string body = key + binary.log + binary.code;
    return text(entry_format, " ", key.size(), " ", binary.log.size(), " ", binary.code.size(), " ",
                fnv1a(body), "\n") +
           body;
}

void warn_once_about(const fs::path& folder, const std::string& problem) {
    static std::atomic_flag warned;
    if (!warned.test_and_set()) {
        std::ignore =
            std::fprintf(stderr,
                         "tilework: compiled kernels are not cached in '%s': %s. Set TILEWORK_CACHE_DIR to a "
                         "folder that only you can write to.\n",
                         folder.c_str(), problem.c_str());
    }
}

std::string last_error() {
    return std::generic_category().message(errno);
}

/// Empty if the folder can be used.
std::string open_folder(const fs::path& folder) {
    if (folder.empty()) {
        return "HOME is not set";
    }
    // Whatever goes wrong with the parents shows in the next step.
    std::error_code ignored;
    fs::create_directories((folder / "").parent_path().parent_path(), ignored);
    struct stat status{};
    if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) || stat(folder.c_str(), &status) != 0) {
        return last_error();
    }
    if (!S_ISDIR(status.st_mode)) {
        return "it is not a folder";
    }
    if (status.st_uid != geteuid() && status.st_uid != 0) {
        return "it belongs to another user";
    }
    return (status.st_mode & (S_IWGRP | S_IWOTH)) != 0 ? "other users can write to it" : "";
}

} // namespace

DiskCache::DiskCache(fs::path folder) {
    if (const std::string problem = open_folder(folder); !problem.empty()) {
        warn_once_about(folder, problem);
    } else {
        folder_ = std::move(folder);
    }
}

fs::path DiskCache::default_folder() {
    for (const auto& [variable, below] :
         {std::pair("TILEWORK_CACHE_DIR", ""), std::pair("XDG_CACHE_HOME", "tilework"),
          std::pair("HOME", ".cache/tilework")}) {
        if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') {
            return fs::path(value) / below;
        }
    }
    return {};
}

fs::path DiskCache::file_of(const std::string& key) const {
    return folder_ / text(std::hex, fnv1a(key), ".kernel");
}

std::optional<Binary> DiskCache::find(const std::string& key) const {
    if (folder_.empty()) {
        return std::nullopt;
    }
    std::error_code missing;
    const std::uintmax_t size = fs::file_size(file_of(key), missing);
    if (missing || size > max_entry_bytes || size < entry_format.size()) {
        return std::nullopt;
    }
    std::string contents(size, '\0');
    std::ifstream(file_of(key), std::ios::binary).read(contents.data(), static_cast<std::streamsize>(size));

    const std::size_t log_start = contents.find('\n') + 1 + key.size();
    std::size_t key_bytes = 0;
    std::size_t log_bytes = 0;
    std::istringstream(contents.substr(entry_format.size(), contents.find('\n'))) >> key_bytes >> log_bytes;
    if (log_start > size || log_bytes > size - log_start) {
        return std::nullopt;
    }
    Binary binary{.code = contents.substr(log_start + log_bytes),
                  .log = contents.substr(log_start, log_bytes)};
    // Writing the entry again checks its format, key, sizes and checksum at once.
    return entry(key, binary) == contents ? std::optional(std::move(binary)) : std::nullopt;
}

void DiskCache::keep(const std::string& key, const Binary& binary) const {
    if (folder_.empty()) {
        return;
    }
    const std::string contents = entry(key, binary);
    const fs::path temporary = temporaries::next_in(folder_);
    const int file = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) {
        warn_once_about(folder_, last_error());
        return;
    }
    temporaries::hold(file);
    // A short write sets no error of its own.
    errno = ENOSPC;
    const bool written = write(file, contents.data(), contents.size()) == std::ssize(contents);
    if (close(file) != 0 || !written || std::rename(temporary.c_str(), file_of(key).c_str()) != 0) {
        warn_once_about(folder_, last_error());
        unlink(temporary.c_str());
    }
}

} // namespace tilework::detail::jit
