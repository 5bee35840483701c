// Runs part of a test in a forked process.
#pragma once

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <functional>

namespace tilework::test {

/// The child's status is 0 if `work` gives true.
inline pid_t start_child(const std::function<bool()>& work) {
    const pid_t child = fork();
    if (child == 0) {
        try {
            std::_Exit(work() ? 0 : 1);
        } catch (...) {
            std::_Exit(2);
        }
    }
    return child;
}

inline int status_of(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

/// From here on, the first write to a file kills the process as SIGKILL would, with no clean-up.
inline void die_at_next_write() {
    const rlimit nothing{0, 0};
    setrlimit(RLIMIT_FSIZE, &nothing);
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
}

} // namespace tilework::test
