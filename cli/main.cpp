// The entry point of `tilework`, and its exit statuses.
#include <csignal>
#include <iostream>
#include <new>

#include "options/command_line.hpp"
#include "tilework/error.hpp"

namespace {

constexpr int status_done = 0;
constexpr int status_failed = 1;
constexpr int status_bad_input = 2;

int fail(int status, const char* message) {
    std::cerr << "tilework: " << message << '\n';
    return status;
}

} // namespace

int main(int count, char** words) {
    // At a limit on file size, a write should fail and be cleaned up after, not end the process.
    std::signal(SIGXFSZ, SIG_IGN);
    try {
        tilework::cli::run_command_line(count, words);
        return status_done;
    } catch (const tilework::InvalidArgument& error) {
        return fail(status_bad_input, error.what());
    } catch (const tilework::Unsupported& error) {
        return fail(status_bad_input, error.what());
    } catch (const std::bad_alloc&) {
        return fail(status_failed, "out of host memory");
    } catch (const std::exception& error) {
        return fail(status_failed, error.what());
    }
}
