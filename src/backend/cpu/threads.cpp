// The only use of OpenMP, and the guard that keeps a forked child away from it.
#include "backend/cpu/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <fstream>
#include <sstream>
#include <string>

namespace tilework::detail::cpu {
namespace {

/// Whether Linux marks this process as forked and not since replaced by exec.
bool forked_without_exec() {
    constexpr unsigned long pf_forknoexec = 0x40;
    constexpr int fields_before_flags = 6;
    std::ifstream file("/proc/self/stat");
    std::string line;
    std::getline(file, line, '\0');
    // The fields follow the program's name, which is in parentheses and may hold any character.
    std::istringstream fields(line.substr(line.rfind(')') + 1));
    fields.imbue(std::locale::classic());
    std::string skipped;
    for (int field = 0; field < fields_before_flags; ++field) {
        fields >> skipped;
    }
    unsigned long flags = 0;
    fields >> flags;
    return (flags & pf_forknoexec) != 0;
}

// A child inherits libgomp's record of its thread pool but not the threads, and would wait for them for ever.
// Any library may have started that pool, so every fork counts: the handler sees those after this library
// is loaded, and the kernel's flag those before.
std::atomic<bool> forked = [] {
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
    return forked_without_exec();
}();

/// Out of line, since clang calls OpenMP at the start of any function with a parallel region.
[[gnu::noinline]] void run_in_team(std::int64_t tasks, int threads,
                                   const std::function<void(std::int64_t, int)>& work) {
    std::atomic<std::int64_t> claimed = 0;
#pragma omp parallel num_threads(threads)
    {
        // A thread's first task is the same in every call, so its cache may still hold the data. The others
        // go to whoever is free. OpenMP may grant fewer threads than were asked for.
        const int thread = omp_get_thread_num();
        const int granted = omp_get_num_threads();
        const bool has_spare_tasks = tasks > granted;
        for (std::int64_t task = thread; task < tasks; task = has_spare_tasks ? granted + claimed++ : tasks) {
            work(task, thread);
        }
    }
}

} // namespace

int available_threads() {
    // A child must not even ask: LLVM's runtime starts up under a lock that another thread may have held.
    return !forked && omp_get_active_level() < omp_get_max_active_levels() ? omp_get_max_threads() : 1;
}

void run_tasks(std::int64_t tasks, int threads, const std::function<void(std::int64_t, int)>& work) {
    if (threads == 1) {
        for (std::int64_t task = 0; task < tasks; ++task) {
            work(task, 0);
        }
        return;
    }
    run_in_team(tasks, threads, work);
}

} // namespace tilework::detail::cpu
