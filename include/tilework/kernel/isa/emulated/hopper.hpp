// The emulator's form of the instructions in isa/hopper.hpp, which says what they do.
#pragma once

#include "tilework/kernel/isa/device.hpp"

namespace tilework::kernel {

/// PTX does not say which lane, so this is not the first: a kernel must not take it for lane 0.
TW_DEVICE bool elect_lane() {
    isa::machine->converge();
    return lane_index() == wave_size - 1;
}

template <int registers>
TW_DEVICE void shrink_registers_to() {
    static_assert(registers >= 24 && registers <= 256 && registers % 8 == 0,
                  "setmaxnreg takes a multiple of 8 from 24 to 256");
    isa::machine->converge();
}

template <int registers>
TW_DEVICE void grow_registers_to() {
    shrink_registers_to<registers>();
}

TW_DEVICE int rank_in_cluster() {
    return isa::position().rank_in_cluster;
}

TW_DEVICE void synchronize_cluster() {
    isa::machine->synchronize_cluster();
}

TW_DEVICE void initialize_barrier(SharedAddress barrier, int arrivals) {
    isa::machine->initialize_barrier(barrier, arrivals);
}

TW_DEVICE void publish_barriers() {
    isa::machine->publish_barriers();
}

TW_DEVICE void arrive(SharedAddress barrier) {
    isa::machine->arrive(barrier, rank_in_cluster(), 0);
}

TW_DEVICE void arrive_in_block(SharedAddress barrier, int rank) {
    isa::machine->arrive(barrier, rank, 0);
}

TW_DEVICE void arrive_expecting(SharedAddress barrier, int bytes) {
    isa::machine->arrive(barrier, rank_in_cluster(), bytes);
}

TW_DEVICE void wait(SharedAddress barrier, u32 parity) {
    isa::machine->wait(barrier, parity);
}

TW_DEVICE void prefetch(const TensorMap& /*map*/) {}

TW_DEVICE void tma_load(SharedAddress to, const TensorMap& map, int inner, int outer, int layer,
                        SharedAddress barrier, bool /*once*/ = false) {
    const int corner[] = {inner, outer, layer};
    isa::machine->tma_load(to, &map, corner, 3, barrier, 1U << rank_in_cluster());
}

TW_DEVICE void tma_load(SharedAddress to, const TensorMap& map, const int (&corner)[5],
                        SharedAddress barrier) {
    isa::machine->tma_load(to, &map, corner, 5, barrier, 1U << rank_in_cluster());
}

TW_DEVICE void tma_multicast(SharedAddress to, const TensorMap& map, int inner, int outer, int layer,
                             SharedAddress barrier, u16 blocks, bool /*once*/ = false) {
    const int corner[] = {inner, outer, layer};
    isa::machine->tma_load(to, &map, corner, 3, barrier, blocks);
}

template <int axes>
TW_DEVICE void tma_load_windows(SharedAddress to, const TensorMap& map, int channel, const int* corner,
                                int image, const int* tap, SharedAddress barrier, u16 blocks) {
    const isa::WindowBox box{axes, channel, corner, image, tap};
    isa::machine->tma_load_windows(to, &map, &box, barrier, blocks == 0 ? 1U << rank_in_cluster() : blocks);
}

TW_DEVICE void fence_for_async_proxy() {
    isa::machine->fence_for_async_proxy();
}

TW_DEVICE void tma_store(const TensorMap& map, int inner, int outer, int layer, SharedAddress from) {
    isa::machine->tma_store(&map, inner, outer, layer, from);
}

template <int pending>
TW_DEVICE void wait_for_tma_stores() {
    isa::machine->wait_for_tma_stores(pending);
}

} // namespace tilework::kernel
