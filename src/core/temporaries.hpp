// Names temporary files and folders, and removes those that killed processes have left.
// It is all inline, since the command needs it too and the library does not export it.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <iomanip>
#include <memory>
#include <random>
#include <string_view>

#include "core/text.hpp"

namespace tilework::detail::temporaries {

inline constexpr std::string_view prefix = ".tilework-";
inline constexpr std::string_view suffix = ".part";
inline constexpr std::size_t digits = 16;

/// A temporary that changed more recently is left alone even if it is not held. That covers the moment
/// between making and holding it, and writers on other machines where locks are not shared.
inline constexpr std::time_t grace_seconds = 60;

inline bool is_name(std::string_view name) {
    return name.size() == prefix.size() + digits + suffix.size() && name.starts_with(prefix) &&
           name.ends_with(suffix) &&
           name.find_first_not_of("0123456789abcdef", prefix.size()) == prefix.size() + digits;
}

/// Marks an open temporary as in use until it is closed, which the kernel does however the process ends.
/// Where this fails for lack of locks, so does the attempt that would find it abandoned.
inline void hold(int descriptor) {
    flock(descriptor, LOCK_EX | LOCK_NB);
}

inline bool is_abandoned(const std::filesystem::path& path) {
    const int descriptor = open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) {
        return false;
    }
    struct stat status{};
    const bool abandoned = fstat(descriptor, &status) == 0 && status.st_uid == geteuid() &&
                           std::time(nullptr) - status.st_mtime > grace_seconds &&
                           flock(descriptor, LOCK_SH | LOCK_NB) == 0;
    close(descriptor);
    return abandoned;
}

/// Removes this user's abandoned temporaries from the folder, as far as it can.
inline void sweep(const std::filesystem::path& folder) {
    // A directory_iterator would build a path for each of a large folder's entries.
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.empty() ? "." : folder.c_str()),
                                                      closedir);
    while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
        if (is_name(entry->d_name) && is_abandoned(folder / entry->d_name)) {
            std::error_code ignored;
            std::filesystem::remove_all(folder / entry->d_name, ignored);
        }
    }
}

/// Sweeps the folder, and gives a random path in it. Create that exclusively, and then `hold` it.
inline std::filesystem::path next_in(const std::filesystem::path& folder) {
    sweep(folder);
    std::random_device entropy;
    const std::uint64_t number = std::uniform_int_distribution<std::uint64_t>()(entropy);
    return folder / text(prefix, std::hex, std::setfill('0'), std::setw(digits), number, suffix);
}

} // namespace tilework::detail::temporaries
