// A HIP runtime with imaginary GPUs. It runs no kernel, but checks each launch against the metadata of the
// real code object, and keeps it for the test to look at.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace tilework::test::stand_in {

struct Chip {
    const char* architecture;
    /// The target whose code it takes.
    const char* runs;
    std::size_t wave_size;
    std::size_t lds_bytes;
    /// As HIP counts them.
    int processors;
};

// Written from AMD's specifications, and not from the table of targets. The last three are not in that.
inline constexpr Chip chips[] = {
    {"gfx90a:sramecc+:xnack-", "gfx90a", 64, 65536, 104},
    {"gfx950:sramecc+:xnack-", "gfx950", 64, 163840, 256},
    {"gfx1030", "gfx1030", 32, 65536, 40},
    {"gfx1100", "gfx1100", 32, 65536, 48},
    {"gfx1201", "gfx1201", 32, 65536, 32},
    {"gfx1159", "gfx11-generic", 32, 65536, 8},
    {"gfx1250", "gfx1250", 32, 327680, 128},
    {"gfx906:sramecc+:xnack-", "gfx906", 64, 65536, 60},
};

inline constexpr std::size_t memory_bytes = std::size_t{1} << 30;

struct Launch {
    std::string kernel;
    int device;
    void* stream;
    /// The bytes of each argument, cut where the metadata says.
    std::vector<std::string> arguments;
};

struct State {
    int device = 0;
    int capture_mode = 0;
    /// The words of the last failure, until hipGetLastError.
    std::string pending_error;
    std::vector<Launch> launches;
    /// "wait", "launch" and "record", for the work on each stream.
    std::map<void*, std::vector<std::string>> order;
    /// The size of each allocation. Together they fit in `memory_bytes`.
    std::map<void*, std::size_t> allocations;
    int modules = 0;
    /// Memory, streams, graphs and events that have not been destroyed.
    int live_handles = 0;
};

State& state();

} // namespace tilework::test::stand_in
