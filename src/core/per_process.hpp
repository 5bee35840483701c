// State that all threads share, for work that is done once for each problem or kernel.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

namespace tilework::detail {

/// A fork waits for it, so a child never inherits it locked.
std::mutex& process_mutex();

/// The process's one `State`, locked while this lives. All states share a lock, so a thread may hold only
/// one at a time. They are never destroyed, so that calls still work in the destructors of statics.
template <class State>
class PerProcess {
public:
    PerProcess() : lock_(process_mutex()) {
        if (state == nullptr) {
            state = new State;
        }
    }

    State* operator->() const { return state; }

private:
    static inline State* state = nullptr;
    std::scoped_lock<std::mutex> lock_;
};

/// Goes up whenever winners or packs change. A choice from an earlier one must be made again.
inline std::atomic<std::uint64_t> planning_epoch = 0;

/// Prints a line on standard error, unless this process has printed the same one.
void warn_once(const std::string& warning);

/// Empty if it is not set.
std::string environment_variable(const char* name);

} // namespace tilework::detail
