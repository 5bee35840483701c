// Files land by rename or by one append, under a lock that the kernel drops when its holder dies.
#include "core/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <tuple>

#include "core/temporaries.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace {

namespace fs = std::filesystem;

template <class Failure>
[[noreturn]] void fail(const char* action, const std::string& path, int error = errno) {
    throw Failure(text("cannot ", action, " ", path, ": ", std::generic_category().message(error)));
}

class File {
public:
    File(const std::string& path, int flags) : number_(open(path.c_str(), flags | O_CLOEXEC, DEFFILEMODE)) {}
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File() {
        if (is_open()) {
            // Closing would leave the lock with any child that was forked meanwhile.
            flock(number_, LOCK_UN);
            close(number_);
        }
    }

    [[nodiscard]] bool is_open() const { return number_ >= 0; }
    [[nodiscard]] int number() const { return number_; }

    [[nodiscard]] bool lock() const { return is_open() && TEMP_FAILURE_RETRY(flock(number_, LOCK_EX)) == 0; }

    [[nodiscard]] bool write_all(std::string_view bytes) const {
        while (!bytes.empty()) {
            const ssize_t written = TEMP_FAILURE_RETRY(write(number_, bytes.data(), bytes.size()));
            if (written < 0) {
                return false;
            }
            bytes.remove_prefix(static_cast<std::size_t>(written));
        }
        return true;
    }

private:
    int number_;
};

fs::path resolved(const std::string& path) {
    std::error_code error;
    const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
    return error ? fs::path(path) : real;
}

/// Never destroyed, so that calls still work in the destructors of statics. Empty if it is unknown.
const fs::path& starting_folder() {
    std::error_code ignored;
    static const auto* const folder = new fs::path(fs::current_path(ignored));
    return *folder;
}

[[gnu::constructor]] void note_starting_folder() {
    starting_folder();
}

} // namespace

std::string from_starting_folder(const std::string& path) {
    return path.empty() ? path : (starting_folder() / path).string();
}

std::optional<std::string> read_file(const std::string& path, std::size_t most_bytes,
                                     const CheckStart& check) {
    const File file(path, O_RDONLY);
    if (!file.is_open()) {
        if (errno != ENOENT) {
            fail<InvalidArgument>("read", path);
        }
        return std::nullopt;
    }
    std::string contents;
    std::array<char, BUFSIZ> part{};
    while (const ssize_t count = TEMP_FAILURE_RETRY(read(file.number(), part.data(), part.size()))) {
        if (count < 0) {
            fail<InvalidArgument>("read", path);
        }
        if (contents.append(part.data(), static_cast<std::size_t>(count)).size() > most_bytes) {
            throw InvalidArgument(text(path, " is too large; the limit is ", most_bytes >> 20U, " MiB"));
        }
        if (check) {
            check(contents);
        }
    }
    return contents;
}

std::string read_existing_file(const std::string& path, std::size_t most_bytes, const CheckStart& check) {
    std::optional<std::string> contents = read_file(path, most_bytes, check);
    if (!contents) {
        fail<InvalidArgument>("read", path, ENOENT);
    }
    return *std::move(contents);
}

void check_writable(const std::string& path) {
    const fs::path file = resolved(path);
    struct stat status{};
    if (stat(file.c_str(), &status) == 0) {
        if (!S_ISREG(status.st_mode)) {
            throw InvalidArgument(text("cannot write ", path, ": it is not a regular file"));
        }
        // A rename would replace a read-only file all the same.
        if ((status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 || access(file.c_str(), W_OK) != 0) {
            throw InvalidArgument(text("cannot write ", path, ": it is read-only"));
        }
    }
    if (access((file.parent_path() / "").c_str(), W_OK) != 0) {
        fail<InvalidArgument>("write", path);
    }
}

void replace_file(const std::string& path, std::string_view contents) {
    check_writable(path);
    const fs::path destination = resolved(path);
    const std::string temporary = temporaries::next_in(destination.parent_path());
    const File file(temporary, O_WRONLY | O_CREAT | O_EXCL);
    if (!file.is_open()) {
        fail<Error>("write", path);
    }
    temporaries::hold(file.number());
    if (struct stat old{}; stat(destination.c_str(), &old) == 0) {
        fchmod(file.number(), old.st_mode & ACCESSPERMS);
    }
    if (!file.write_all(contents) || fsync(file.number()) != 0 ||
        std::rename(temporary.c_str(), destination.c_str()) != 0) {
        const int error = errno;
        unlink(temporary.c_str());
        fail<Error>("write", path, error);
    }
}

void with_file_lock(const std::string& path, const std::function<void()>& work) {
    // The file itself cannot be the lock, since each rename makes it another.
    const std::string name = resolved(path).string() + ".lock";
    const File lock(name, O_RDWR | O_CREAT);
    if (!lock.lock()) {
        fail<Error>("lock", name);
    }
    work();
}

void append_line(const std::string& path, std::string_view header, std::string_view line) {
    const File file(path, O_RDWR | O_CREAT | O_APPEND);
    struct stat status{};
    if (!file.lock() || fstat(file.number(), &status) != 0) {
        fail<Error>("write", path);
    }
    // An editor or a killed writer may have left the last line open.
    char last = '\n';
    std::ignore = pread(file.number(), &last, 1, status.st_size - 1);
    const std::string before = status.st_size == 0 ? text(header, "\n") : last != '\n' ? "\n" : "";
    if (!file.write_all(text(before, line, "\n"))) {
        const int error = errno;
        std::ignore = ftruncate(file.number(), status.st_size);
        fail<Error>("write", path, error);
    }
}

} // namespace tilework::detail
