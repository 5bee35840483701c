// Keeps plain allocations for reuse. HIP's stream-ordered pools would do the same, but on some RDNA cards
// under ROCm 7, kernels lose their stores to a pool's fresh memory.
//
// A block serves only the stream that it was made for. To ask about an event or wait for it, HIP looks at the
// stream that recorded it: that breaks the stream's capture if it has begun one, and reads freed memory if it
// has been destroyed. Only the caller's own stream is known to be in neither state.
#include "backend/hip/scratch.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <list>
#include <mutex>

#include "backend/hip/device.hpp"

namespace tilework::detail::hip {
namespace {

// Nothing tells when a stream is destroyed, so a device's idle blocks are limited in number and in their
// share of its memory.
constexpr std::size_t max_idle_blocks = 64;
constexpr std::size_t idle_share_divisor = 8;

struct Owner {
    int device;
    Stream stream;
    /// 0 unless the handle names another stream in each thread.
    std::uint64_t thread;

    bool operator==(const Owner&) const = default;
};

struct Block {
    Owner owner;
    std::size_t bytes;
    /// hipFree waits for the device, so a block may be dropped while its last work is under way.
    std::shared_ptr<void> memory = nullptr;
    /// Marks the end of that work, since a new stream may get a destroyed one's handle. Null for the default
    /// streams, which cannot be destroyed.
    std::shared_ptr<void> released = nullptr;
};

struct IdleBlocks {
    std::mutex mutex;
    /// The most recently used comes first.
    std::list<Block> blocks;
};

IdleBlocks& idle() {
    // Never destroyed, so that calls still work in the destructors of other statics.
    static auto& instance = *new IdleBlocks;
    return instance;
}

Owner owner_of(int device, Stream stream) {
    // Unlike a thread's id, this is never reused.
    static std::atomic<std::uint64_t> threads = 0;
    thread_local const std::uint64_t thread = ++threads;
    return {device, stream, reinterpret_cast<std::uintptr_t>(stream) == per_thread_stream ? thread : 0};
}

/// A list of one block or none.
std::list<Block> take_idle(const Owner& owner, std::size_t bytes) {
    const std::scoped_lock lock(idle().mutex);
    const auto found = std::ranges::find_if(
        idle().blocks, [&](const Block& block) { return block.owner == owner && block.bytes >= bytes; });
    std::list<Block> taken;
    if (found != idle().blocks.end()) {
        taken.splice(taken.end(), idle().blocks, found);
    }
    return taken;
}

/// Keeps the most recently used that fit within both limits.
void trim_idle(int device, std::size_t blocks, std::size_t bytes) {
    // It outlives the lock, so that no other call waits for the device too.
    std::list<Block> dropped;
    const std::scoped_lock lock(idle().mutex);
    for (auto next = idle().blocks.begin(); next != idle().blocks.end();) {
        const auto block = next++;
        if (block->owner.device != device) {
            continue;
        }
        if (blocks > 0 && block->bytes <= bytes) {
            --blocks;
            bytes -= block->bytes;
        } else {
            dropped.splice(dropped.end(), idle().blocks, block);
        }
    }
}

/// Null if the device has no room.
std::shared_ptr<void> try_to_allocate(int device, std::size_t bytes) {
    void* memory = nullptr;
    const Result result = driver().hipMalloc(&memory, bytes);
    if (result == gpu::out_of_memory) {
        driver().hipGetLastError();
        return nullptr;
    }
    check_allocation(result, device, bytes);
    return own(memory, driver().hipFree);
}

void* allocate_or_throw(int device, std::size_t bytes) {
    void* memory = nullptr;
    check_allocation(driver().hipMalloc(&memory, bytes), device, bytes);
    return memory;
}

Block make_block(const Owner& owner, std::size_t bytes) {
    trim_idle(owner.device, max_idle_blocks - 1,
              properties_of(owner.device).memory_bytes / idle_share_divisor);
    // Powers of two keep the blocks few while calls grow, but must not fail a call that would fit.
    Block block{owner, std::bit_ceil(bytes)};
    block.memory = try_to_allocate(owner.device, block.bytes);
    if (!block.memory) {
        block.bytes = bytes;
        block.memory = allocate_memory(owner.device, bytes);
    }
    if (reinterpret_cast<std::uintptr_t>(owner.stream) > per_thread_stream) {
        Handle event = nullptr;
        check(driver().hipEventCreateWithFlags(&event, event_without_timing), "creating an event");
        block.released = own(event, driver().hipEventDestroy);
    }
    return block;
}

void give_back(std::list<Block>& taken) {
    const Block& block = taken.front();
    if (block.released && driver().hipEventRecord(block.released.get(), block.owner.stream) != 0) {
        // Without the event nothing tells when it is free again.
        driver().hipGetLastError();
        taken.clear();
    }
    const std::scoped_lock lock(idle().mutex);
    idle().blocks.splice(idle().blocks.begin(), taken);
}

} // namespace

void free_idle_scratch(int device) {
    trim_idle(device, 0, 0);
}

std::shared_ptr<void> allocate_memory(int device, std::size_t bytes) {
    // Zero bytes give a null pointer too.
    if (std::shared_ptr<void> memory = try_to_allocate(device, bytes); memory || bytes == 0) {
        return memory;
    }
    free_idle_scratch(device);
    return own(allocate_or_throw(device, bytes), driver().hipFree);
}

std::shared_ptr<void> take_scratch(int device, std::size_t bytes, Stream stream) {
    int capturing = 0;
    check(driver().hipStreamIsCapturing(stream, &capturing), "asking whether a stream is being captured");
    if (capturing != 0) {
        // The graph may run at any time, so this is never used for anything else.
        return {allocate_or_throw(device, bytes), [](void*) {}};
    }
    const Owner owner = owner_of(device, stream);
    std::list<Block> taken = take_idle(owner, bytes);
    if (taken.empty()) {
        taken.push_back(make_block(owner, bytes));
    } else if (const std::shared_ptr<void>& released = taken.front().released) {
        check(driver().hipStreamWaitEvent(stream, released.get(), 0), "waiting for scratch memory");
    }
    void* memory = taken.front().memory.get();
    return {memory, [taken = std::move(taken)](void*) mutable { give_back(taken); }};
}

} // namespace tilework::detail::hip
