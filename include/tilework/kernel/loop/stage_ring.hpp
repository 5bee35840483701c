// The ring of shared-memory stages through which a producer feeds consumers.
#pragma once

#include "tilework/kernel/isa/hopper.hpp"
#include "tilework/kernel/loop/hopper_shape.hpp"

namespace tilework::kernel {

/// One thread's position in the ring. Each stage has a barrier that says it is full and one that says it is
/// empty; `parity` tells this lap's phase of them from the last one's.
struct StageRing {
    SharedAddress barriers;
    int stages;
    int stage = 0;
    u32 parity = 0;

    static constexpr int bytes = 2 * max_stages * barrier_bytes;

    [[nodiscard]] TW_DEVICE SharedAddress full(int index) const {
        return barriers + static_cast<u32>(index * barrier_bytes);
    }
    [[nodiscard]] TW_DEVICE SharedAddress empty(int index) const { return full(max_stages + index); }

    /// The stage is empty after `releases` arrivals, and full after `fills`.
    TW_DEVICE void initialize(int index, int releases, int fills = 1) const {
        initialize_barrier(full(index), fills);
        initialize_barrier(empty(index), releases);
    }

    TW_DEVICE void wait_until_full() const { wait(full(stage), parity); }
    TW_DEVICE void wait_until_empty() const { wait(empty(stage), parity ^ 1); }

    TW_DEVICE void advance() {
        if (++stage == stages) {
            stage = 0;
            parity ^= 1;
        }
    }

    TW_DEVICE void skip(int count) {
        const u32 laps = static_cast<u32>(stage + count) / static_cast<u32>(stages);
        stage += count - static_cast<int>(laps) * stages;
        parity ^= laps & 1;
    }
};

} // namespace tilework::kernel
