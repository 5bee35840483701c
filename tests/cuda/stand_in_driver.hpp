// What tests can set and see of the stand-in for the CUDA driver.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace tilework::test {

struct Context {
    int device = 0;
    /// No two may share one.
    unsigned long long id = 0;
    bool active = true;
};

/// Two H100s whose memory is the host's and whose kernels do nothing. Threads may launch side by side, but
/// only one may make contexts and buffers.
struct StandIn {
    int version = 13000;
    int capability_major = 9;
    bool has_pools = true;
    /// Allocating and loading fail.
    bool is_full = false;
    Context primary[2] = {{.device = 0, .active = false}, {.device = 1, .active = false}};
    unsigned long long last_id = 0;
    /// Another thread is capturing in global mode.
    bool capture_elsewhere = false;
    bool capture_invalidated = false;

    int refused_calls = 0;
    int modules_loaded = 0;
    int frees = 0;
    /// What cuMemAlloc gave, in order.
    struct Allocation {
        void* data;
        std::size_t bytes;
    };
    std::vector<Allocation> allocations;
    std::function<void()> on_launch;

    static thread_local Context* current;
    static thread_local int capture_mode;
    static thread_local const Context* launched_in;
    /// The streams of the thread's last launch, and of its scratch that is not yet freed.
    static thread_local void* launched_on;
    static thread_local void* scratch_on;
};

StandIn& stand_in();

} // namespace tilework::test
