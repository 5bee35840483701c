// The emulator's instructions for threads and memory, which every target has.
#pragma once

#include "tilework/kernel/isa/emulated/entry.hpp"
#include "tilework/kernel/isa/primitives.hpp"

namespace tilework::kernel {

namespace isa {

/// A thread's position never changes, and `const` lets the compiler ask for it once.
__attribute__((const, noinline)) inline Position position() {
    return machine->position();
}

template <class T>
concept Movable = sizeof(T) == 1 || sizeof(T) == 2 || sizeof(T) == 4 || sizeof(T) == 8 || sizeof(T) == 16;

} // namespace isa

TW_DEVICE int thread_index() {
    return isa::position().thread;
}

TW_DEVICE int block_index() {
    return isa::position().block;
}

TW_DEVICE int block_count() {
    return isa::position().blocks;
}

TW_DEVICE int lane_index() {
    return thread_index() & (wave_size - 1);
}

TW_DEVICE int warp_index() {
    isa::machine->converge();
    return thread_index() / wave_size;
}

TW_DEVICE void synchronize_warp() {
    isa::machine->synchronize_warp();
}

TW_DEVICE void synchronize_block() {
    isa::machine->synchronize_block();
}

TW_DEVICE u32 exchange_word(u32 value, int mask) {
    return isa::machine->exchange_word(value, mask);
}

TW_DEVICE bool any_lane(bool condition) {
    return isa::machine->any_lane(condition);
}

TW_DEVICE void await_previous_kernel() {
    isa::machine->await_previous_kernel();
}

TW_DEVICE float copy_here(float value) {
    return value;
}

TW_DEVICE void prefetch_global(const void* /*address*/) {}

TW_DEVICE SharedAddress shared_memory() {
    return isa::arena_start;
}

template <class T>
TW_DEVICE T load_global(const T* address) {
    static_assert(isa::Movable<T>, "load 1, 2, 4, 8 or 16 bytes");
    T value;
    isa::machine->load_global(&value, address, sizeof(T));
    return value;
}

template <class T>
TW_DEVICE void store_global(T* address, const T& value) {
    static_assert(isa::Movable<T>, "store 1, 2, 4, 8 or 16 bytes");
    isa::machine->store_global(address, &value, sizeof(T));
}

template <class T>
TW_DEVICE void store_global_if(bool condition, T* address, const T& value) {
    if (condition) {
        store_global(address, value);
    }
}

template <class T>
TW_DEVICE T load_shared(SharedAddress address) {
    static_assert(isa::Movable<T>, "load 1, 2, 4, 8 or 16 bytes");
    T value;
    isa::machine->load_shared(&value, address, sizeof(T));
    return value;
}

template <class T>
TW_DEVICE void store_shared(SharedAddress address, const T& value) {
    static_assert(isa::Movable<T>, "store 1, 2, 4, 8 or 16 bytes");
    isa::machine->store_shared(address, &value, sizeof(T));
}

} // namespace tilework::kernel
