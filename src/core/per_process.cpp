// The lock on shared state, and warnings.
#include "core/per_process.hpp"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <set>
#include <tuple>

namespace tilework::detail {
namespace {

struct Warnings {
    std::set<std::string> printed;
};

[[gnu::constructor]] void hold_across_forks() {
    const auto release = [] { process_mutex().unlock(); };
    pthread_atfork([] { process_mutex().lock(); }, release, release);
}

} // namespace

std::mutex& process_mutex() {
    static constinit std::mutex mutex;
    return mutex;
}

void warn_once(const std::string& warning) {
    if (PerProcess<Warnings>()->printed.insert(warning).second) {
        std::ignore = std::fprintf(stderr, "tilework: %s\n", warning.c_str());
    }
}

std::string environment_variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

} // namespace tilework::detail
