// The instructions for threads and memory that every chip has.
#include <cstring>

#include "backend/emu/instructions/instructions.hpp"

namespace tilework::detail::emu {
namespace {

/// Every thread of these warps now comes after all that any of them has done.
void order_all(Timeline& timeline, std::span<Warp> warps) {
    const auto joined = std::make_shared<Clock>();
    const Clock* last_joined = nullptr;
    for (const Warp& warp : warps) {
        for (const Thread& lane : warp.lanes) {
            if (lane.viewpoint.clock.get() != last_joined) {
                last_joined = lane.viewpoint.clock.get();
                joined->join(*last_joined);
            }
        }
    }
    for (const Warp& warp : warps) {
        timeline.release(warp.agent, *joined);
        for (Thread& lane : warp.lanes) {
            timeline.release(lane.viewpoint.thread, *joined);
            lane.viewpoint.clock = joined;
        }
    }
}

} // namespace

kernel::isa::Position position(Thread& thread) {
    return {thread.index, thread.block->index, static_cast<int>(thread.launch().shape.blocks),
            thread.block->rank};
}

void converge(Thread& thread) {
    thread.cluster->gather(thread, "an exchange between lanes");
}

void synchronize_warp(Thread& thread) {
    if (thread.cluster->gather(thread, "synchronize_warp")) {
        order_all(thread.cluster->timeline, {thread.warp, 1});
    }
}

void synchronize_block(Thread& thread) {
    constexpr const char* name = "synchronize_block";
    Cluster& cluster = *thread.cluster;
    Block& block = *thread.block;
    if (cluster.gather(thread, name) && cluster.meet(thread, name, block.warps, block.arrived_warps)) {
        order_all(cluster.timeline, block.warps);
    }
}

u32 exchange_word(Thread& thread, u32 value, int mask) {
    struct Exchange {
        u32 value;
        int mask;
        u32* result;
    };
    const auto lanes = static_cast<int>(thread.warp->lanes.size());
    if (mask < 0 || mask >= lanes) {
        fail("an exchange with mask ", mask, " leaves a warp of ", lanes, " lanes");
    }
    u32 result = 0;
    const Exchange own{value, mask, &result};
    if (thread.cluster->gather(thread, "exchange_word", &own)) {
        for (int lane = 0; lane < lanes; ++lane) {
            const auto& mine = thread.warp->operands<Exchange>(lane);
            *mine.result = thread.warp->operands<Exchange>(lane ^ mine.mask).value;
        }
    }
    return result;
}

bool any_lane(Thread& thread, bool condition) {
    struct Vote {
        bool condition;
        bool* result;
    };
    bool result = false;
    const Vote own{condition, &result};
    if (thread.cluster->gather(thread, "any_lane", &own)) {
        const auto lanes = static_cast<int>(thread.warp->lanes.size());
        for (int lane = 0; lane < lanes; ++lane) {
            result = result || thread.warp->operands<Vote>(lane).condition;
        }
        for (int lane = 0; lane < lanes; ++lane) {
            *thread.warp->operands<Vote>(lane).result = result;
        }
    }
    return result;
}

void await_previous_kernel(Thread& thread) {
    thread.may_touch_global_memory = true;
}

void check_global(const Thread& thread, Use use, const void* address, std::int64_t bytes, int alignment) {
    if (!thread.may_touch_global_memory) {
        fail("global memory is used before await_previous_kernel, while the kernel ahead may still be "
             "running");
    }
    thread.launch().memory.check(use, address, bytes);
    if (const auto excess = reinterpret_cast<std::uintptr_t>(address) & (alignment - 1); excess != 0) {
        fail("an access to global memory is misaligned: its address is ", excess, " past a multiple of ",
             alignment);
    }
}

void load_global(Thread& thread, void* to, const void* from, int bytes) {
    check_global(thread, Use::read, from, bytes, bytes);
    std::memcpy(to, from, bytes);
}

void store_global(Thread& thread, void* to, const void* from, int bytes) {
    check_global(thread, Use::write, to, bytes, bytes);
    std::memcpy(to, from, bytes);
}

std::byte* access_shared(Thread& thread, Use use, Agent agent, u32 address, int bytes,
                         Access::Manner manner) {
    thread.warp->banks.record(thread.lane, thread.site, thread.chip().bank_rule(use == Use::write, bytes),
                              address, bytes);
    return thread.block->shared.access({use, agent, thread.viewpoint, thread.site, manner}, address, bytes);
}

void load_shared(Thread& thread, void* to, u32 from, int bytes) {
    std::memcpy(to, access_shared(thread, Use::read, thread.viewpoint.thread, from, bytes), bytes);
}

void store_shared(Thread& thread, u32 to, const void* from, int bytes) {
    std::memcpy(access_shared(thread, Use::write, thread.viewpoint.thread, to, bytes), from, bytes);
}

} // namespace tilework::detail::emu
