// Hopper's instructions for barriers in memory, clusters, TMA and dependent launch, a thin function each.
#pragma once

#include "tilework/kernel/isa/device.hpp"
#include "tilework/kernel/isa/tensor_map.hpp"

#ifdef TW_EMULATED_TARGET
#include "tilework/kernel/isa/emulated/hopper.hpp"
#else

namespace tilework::kernel {

/// True in one lane of the warp, the same one each time.
TW_DEVICE bool elect_lane() {
    u32 elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
    return elected != 0;
}

/// Every warp of a warpgroup must make the same call.
template <int registers>
TW_DEVICE void shrink_registers_to() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(registers));
}

template <int registers>
TW_DEVICE void grow_registers_to() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(registers));
}

TW_DEVICE int rank_in_cluster() {
    int rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

/// Orders nothing but what `publish_barriers` has released.
TW_DEVICE void synchronize_cluster() {
    asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

TW_DEVICE void initialize_barrier(SharedAddress barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

TW_DEVICE void publish_barriers() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

TW_DEVICE void arrive(SharedAddress barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/// Arrives at the same barrier of the cluster's block `rank`.
TW_DEVICE void arrive_in_block(SharedAddress barrier, int rank) {
    asm volatile("{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
                 "mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(barrier),
                 "r"(rank)
                 : "memory");
}

/// Arrives, and makes the phase also wait for `bytes` of TMA loads.
TW_DEVICE void arrive_expecting(SharedAddress barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

/// Waits until the latest phase with this parity is complete. On a new barrier, parity 1 is.
TW_DEVICE void wait(SharedAddress barrier, u32 parity) {
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
                 "@!done bra again; }" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

TW_DEVICE void prefetch(const TensorMap& map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// The policy evict_normal is not the same as none: with it, products that share an operand through L2 take up
// to a quarter longer.
// clang-format off
#define TW_LOAD_BOX(multicast, mask, blocks)                                                                  \
    if (once) {                                                                                               \
        asm volatile("{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;"                \
                     "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes" multicast  \
                     ".L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5]" mask ", policy; }"                      \
                     :: "r"(to), "l"(&map), "r"(inner), "r"(outer), "r"(layer), "r"(barrier), "h"(blocks)     \
                     : "memory");                                                                             \
    } else {                                                                                                  \
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes" multicast  \
                     " [%0], [%1, {%2, %3, %4}], [%5]" mask ";"                                               \
                     :: "r"(to), "l"(&map), "r"(inner), "r"(outer), "r"(layer), "r"(barrier), "h"(blocks)     \
                     : "memory");                                                                             \
    }
// clang-format on

/// Starts to load a box. What lies outside the tensor arrives as zeros. Lines that are read `once` are the
/// first to leave L2.
TW_DEVICE void tma_load(SharedAddress to, const TensorMap& map, int inner, int outer, int layer,
                        SharedAddress barrier, bool once = false) {
    TW_LOAD_BOX("", "", u16{0});
}

/// The same in a tensor of five axes, the innermost first.
TW_DEVICE void tma_load(SharedAddress to, const TensorMap& map, const int (&corner)[5],
                        SharedAddress barrier) {
    asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4, %5, %6}], [%7];" ::"r"(to),
                 "l"(&map), "r"(corner[0]), "r"(corner[1]), "r"(corner[2]), "r"(corner[3]), "r"(corner[4]),
                 "r"(barrier)
                 : "memory");
}

/// Loads to the same address, and signals the same barrier, in each block whose bit is set.
TW_DEVICE void tma_multicast(SharedAddress to, const TensorMap& map, int inner, int outer, int layer,
                             SharedAddress barrier, u16 blocks, bool once = false) {
    TW_LOAD_BOX(".multicast::cluster", ", %6", blocks);
}

// clang-format off
#define TW_IM2COL(count, coordinates, offsets, multicast, mask)                                               \
    if constexpr (axes + 2 == (count)) {                                                                      \
        asm volatile("cp.async.bulk.tensor." #count "d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes" \
                     multicast " [%0], [%1, {%3, " coordinates ", %4}], [%2], {" offsets "}" mask ";"         \
                     :: "r"(to), "l"(&map), "r"(barrier), "r"(channel), "r"(image),                           \
                        "r"(corner[0]), "r"(corner[1 % axes]), "r"(corner[2 % axes]),                         \
                        "h"(static_cast<u16>(tap[0])), "h"(static_cast<u16>(tap[1 % axes])),                  \
                        "h"(static_cast<u16>(tap[2 % axes])), "h"(blocks)                                     \
                     : "memory");                                                                             \
    }
#define TW_IM2COL_OF_ANY_RANK(multicast, mask)                                                                \
    TW_IM2COL(3, "%5", "%8", multicast, mask)                                                                 \
    TW_IM2COL(4, "%5, %6", "%8, %9", multicast, mask)                                                         \
    TW_IM2COL(5, "%5, %6, %7", "%8, %9, %10", multicast, mask)
// clang-format on

/// Starts to load, in im2col mode, the pixels that lie `tap` past the corners of a box's worth of windows,
/// from the one at `corner` on. The width comes first. Unless `blocks` is 0, it is a multicast.
template <int axes>
TW_DEVICE void tma_load_windows(SharedAddress to, const TensorMap& map, int channel, const int* corner,
                                int image, const int* tap, SharedAddress barrier, u16 blocks) {
    if (blocks == 0) { // NOLINT(bugprone-branch-clone): the instructions differ.
        TW_IM2COL_OF_ANY_RANK("", "")
    } else {
        TW_IM2COL_OF_ANY_RANK(".multicast::cluster", ", %11")
    }
}

/// TMA reads shared memory through the async proxy, so each thread that wrote there must fence first.
TW_DEVICE void fence_for_async_proxy() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Starts to store a box, less the 16-byte chunks that lie wholly outside the tensor, as a group of its own.
TW_DEVICE void tma_store(const TensorMap& map, int inner, int outer, int layer, SharedAddress from) {
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
                 "cp.async.bulk.commit_group;" ::"l"(&map),
                 "r"(inner), "r"(outer), "r"(layer), "r"(from)
                 : "memory");
}

/// Waits until at most `pending` of this thread's latest stores still read shared memory.
template <int pending>
TW_DEVICE void wait_for_tma_stores() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(pending) : "memory");
}

} // namespace tilework::kernel

#endif
