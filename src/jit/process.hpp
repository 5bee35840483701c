// Runs compilers as child processes, and gives them a folder to work in.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tilework::detail::jit {

struct Outcome {
    /// Empty if the program succeeded; otherwise as in "exited with status 1" or "was killed by signal 11".
    std::string failure;
    /// Standard output and standard error together.
    std::string output;

    [[nodiscard]] bool succeeded() const { return failure.empty(); }
};

/// Runs the file `command[0]`, without a shell, and waits for it. Any number of threads may do so at once.
/// A program that cannot be started is a failure like any other.
Outcome run_program(const std::vector<std::string>& command);

/// The executable file of that name on PATH, or the name itself if it has a slash. Empty if there is none.
std::filesystem::path find_program(const std::string& name);

/// Both throw Error if they fail.
std::string read_file(const std::filesystem::path& file);
void write_file(const std::filesystem::path& file, std::string_view contents);

/// A folder that only this user can enter, removed with the object.
class TemporaryFolder {
public:
    TemporaryFolder();
    ~TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
    /// Tells other processes that the folder is in use.
    int descriptor_;
};

/// It starts with the embedded kernel headers in it, so it is also the compiler's include path.
struct BuildFolder : TemporaryFolder {
    BuildFolder();
};

} // namespace tilework::detail::jit
