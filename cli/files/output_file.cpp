// Writes a file whole or not at all.
#include "files/output_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "core/temporaries.hpp"
#include "files/mapping.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {

namespace fs = std::filesystem;

namespace {

/// The temporary files that exist throughout a command's work. No command has more.
std::array<std::atomic<const char*>, 2> long_lived;

void replace_long_lived(const char* before, const char* after) {
    for (std::atomic<const char*>& slot : long_lived) {
        if (const char* expected = before; slot.compare_exchange_strong(expected, after)) {
            return;
        }
    }
}

void remove_long_lived_and_end(int signal) {
    for (const std::atomic<const char*>& slot : long_lived) {
        if (const char* path = slot.load(); path != nullptr) {
            unlink(path);
        }
    }
    std::signal(signal, SIG_DFL);
    std::raise(signal);
}

void remove_on_signal(const char* path) {
    replace_long_lived(nullptr, path);
    // SIGBUS is how a mapped file reports that it has shrunk or cannot be written.
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGBUS}) {
        if (std::signal(signal, remove_long_lived_and_end) == SIG_IGN) {
            std::signal(signal, SIG_IGN);
        }
    }
}

} // namespace

OutputFile::OutputFile(const fs::path& path) : destination_(path) {
    const auto refusal = [&](const std::string& reason) {
        return InvalidArgument(text("cannot write ", path.string(), ": ", reason));
    };
    std::error_code ignored;
    const fs::file_status existing = fs::status(path, ignored);
    if (exists(existing)) {
        if (!is_regular_file(existing)) {
            throw refusal("it exists and is not an ordinary file");
        }
        // A rename would replace a write-protected file, and a link instead of the file behind it.
        if (access(path.c_str(), W_OK) != 0) {
            throw refusal(std::generic_category().message(errno));
        }
        destination_ = fs::canonical(path);
    }

    temporary_ = detail::temporaries::next_in(destination_.parent_path());
    constexpr mode_t limited_by_umask = 0666;
    descriptor_ = open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, limited_by_umask);
    if (descriptor_ < 0) {
        throw refusal(errno == ENOENT ? "its folder does not exist" : std::generic_category().message(errno));
    }
    detail::temporaries::hold(descriptor_);
    if (exists(existing)) {
        fs::permissions(temporary_, existing.permissions(), ignored);
    }
}

OutputFile::~OutputFile() {
    close(descriptor_);
    if (!committed_) {
        unlink(temporary_.c_str());
    }
    replace_long_lived(temporary_.c_str(), nullptr);
}

void OutputFile::write(std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
        if (written >= 0) {
            bytes.remove_prefix(static_cast<std::size_t>(written));
        } else if (errno != EINTR) {
            fail();
        }
    }
}

void OutputFile::write(const Array& array) {
    write({reinterpret_cast<const char*>(array.memory().data()), array.memory().size()});
}

Array OutputFile::append_mapped(DType dtype, const Dimensions& shape) {
    remove_on_signal(temporary_.c_str());
    const off_t offset = lseek(descriptor_, 0, SEEK_CUR);
    const std::size_t size = static_cast<std::size_t>(offset) + dense_bytes(dtype, shape);
    errno = posix_fallocate(descriptor_, 0, static_cast<off_t>(size));
    const std::shared_ptr<std::byte> start =
        errno == 0 ? map_file(descriptor_, size, PROT_READ | PROT_WRITE) : nullptr;
    if (!start) {
        fail();
    }
    return {{start, start.get() + offset}, dtype, shape, Order::row_major};
}

void OutputFile::flush() const {
    if (fsync(descriptor_) != 0) {
        fail();
    }
}

void OutputFile::commit() {
    flush();
    if (std::rename(temporary_.c_str(), destination_.c_str()) != 0) {
        fail();
    }
    committed_ = true;
}

void OutputFile::fail() const {
    const std::string reason = std::generic_category().message(errno);
    throw Error(text("cannot write ", destination_.string(), ": ", reason));
}

} // namespace tilework::cli
