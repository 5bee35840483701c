// Children start with posix_spawn: after a fork, a threaded process may not even allocate memory.
#include "jit/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <utility>

#include "core/temporaries.hpp"
#include "core/text.hpp"
#include "jit/headers.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::jit {
namespace {

namespace fs = std::filesystem;

std::string explain(int error) {
    return std::generic_category().message(error);
}

/// A file in memory. Unlike a pipe, it cannot be held open by a child that another thread forks meanwhile.
class CapturedOutput {
public:
    CapturedOutput() : descriptor_(memfd_create("tilework-output", MFD_CLOEXEC)) {
        if (descriptor_ < 0) {
            throw Error("a compiler's output cannot be captured: " + explain(errno));
        }
    }
    ~CapturedOutput() { close(descriptor_); }
    CapturedOutput(const CapturedOutput&) = delete;
    CapturedOutput& operator=(const CapturedOutput&) = delete;

    [[nodiscard]] int descriptor() const { return descriptor_; }

    [[nodiscard]] std::string contents() const {
        std::string all;
        std::array<char, 4096> block{};
        ssize_t count = 0;
        while ((count = pread(descriptor_, block.data(), block.size(), std::ssize(all))) > 0) {
            all.append(block.data(), static_cast<std::size_t>(count));
        }
        return all;
    }

private:
    int descriptor_;
};

/// Gives 0, or the error's number.
int spawn(pid_t& child, const std::vector<std::string>& command, int output) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (const std::string& argument : command) {
        arguments.push_back(const_cast<char*>(argument.c_str()));
    }
    arguments.push_back(nullptr);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    // A compiler waits for children of its own, which it cannot do if it inherits an ignored SIGCHLD.
    sigset_t signals;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGCHLD);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    const int error = posix_spawn(&child, arguments[0], &files, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

std::string await_failure(pid_t child) {
    // Where the application ignores SIGCHLD or reaps every child, the wait ends with the child but gives no
    // status. That counts as success: a compiler that failed has left no file to read.
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    if (WIFSIGNALED(status)) {
        return text("was killed by signal ", WTERMSIG(status), " (", strsignal(WTERMSIG(status)), ")");
    }
    return WEXITSTATUS(status) == 0 ? "" : text("exited with status ", WEXITSTATUS(status));
}

bool is_program(const fs::path& file) {
    std::error_code missing;
    return fs::is_regular_file(file, missing) && access(file.c_str(), X_OK) == 0;
}

fs::path create_private_folder() {
    const char* chosen = std::getenv("TMPDIR");
    const fs::path parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
    fs::path folder = temporaries::next_in(fs::absolute(parent));
    if (mkdir(folder.c_str(), S_IRWXU) != 0) {
        const std::string reason = explain(errno);
        throw Error(text("a folder to compile in cannot be made in ", parent.string(), ": ", reason,
                         ". Set TMPDIR to a folder that you can write to"));
    }
    return folder;
}

} // namespace

Outcome run_program(const std::vector<std::string>& command) {
    const CapturedOutput output;
    pid_t child = 0;
    if (const int error = spawn(child, command, output.descriptor()); error != 0) {
        return {.failure = "could not be started: " + explain(error), .output = ""};
    }
    return {.failure = await_failure(child), .output = output.contents()};
}

fs::path find_program(const std::string& name) {
    if (name.find('/') != std::string::npos) {
        return is_program(name) ? name : "";
    }
    const char* path = std::getenv("PATH");
    std::istringstream folders(path != nullptr ? path : "/usr/bin:/bin");
    for (std::string folder; std::getline(folders, folder, ':');) {
        if (!folder.empty() && is_program(fs::path(folder) / name)) {
            return fs::path(folder) / name;
        }
    }
    return {};
}

std::string read_file(const fs::path& file) {
    const std::ifstream in(file, std::ios::binary);
    if (!in) {
        const std::string reason = explain(errno);
        throw Error(text(file.string(), " cannot be read: ", reason));
    }
    return text(in.rdbuf());
}

void write_file(const fs::path& file, std::string_view contents) {
    std::ofstream out(file, std::ios::binary);
    if (!(out << contents << std::flush)) {
        const std::string reason = explain(errno);
        throw Error(text(file.string(), " cannot be written: ", reason));
    }
}

TemporaryFolder::TemporaryFolder()
    : path_(create_private_folder()), descriptor_(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    temporaries::hold(descriptor_);
}

TemporaryFolder::~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
    close(descriptor_);
}

BuildFolder::BuildFolder() {
    for (const Header& header : headers()) {
        const fs::path file = path() / header.name;
        // Whatever goes wrong here shows when the file is written.
        std::error_code ignored;
        fs::create_directories(file.parent_path(), ignored);
        write_file(file, header.text);
    }
}

} // namespace tilework::detail::jit
