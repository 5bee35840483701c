// AMD's instructions for threads and memory, a thin function each.
#pragma once

#include "tilework/kernel/isa/primitives.hpp"

namespace tilework::kernel {

namespace isa {

/// What one instruction moves, as a type that may stand for any other of its size.
template <int bytes>
struct BitsOf {
    using Type __attribute__((ext_vector_type(bytes / 4), may_alias)) = u32;
};

template <>
struct BitsOf<1> {
    using Type = u8;
};

template <>
struct BitsOf<2> {
    using Type __attribute__((may_alias)) = u16;
};

template <class T>
using InGlobal = __attribute__((address_space(1))) typename BitsOf<sizeof(T)>::Type;
template <class T>
using InShared = __attribute__((address_space(3))) typename BitsOf<sizeof(T)>::Type;

extern __attribute__((shared, aligned(16))) u8 arena[];

} // namespace isa

TW_DEVICE int thread_index() {
    return static_cast<int>(__builtin_amdgcn_workitem_id_x());
}

TW_DEVICE int block_index() {
    return static_cast<int>(__builtin_amdgcn_workgroup_id_x());
}

TW_DEVICE int block_count() {
    return static_cast<int>(__builtin_amdgcn_grid_size_x() / __builtin_amdgcn_workgroup_size_x());
}

TW_DEVICE int lane_index() {
    return static_cast<int>(__builtin_amdgcn_workitem_id_x() % wave_size);
}

TW_DEVICE int warp_index() {
    // RDNA can also be compiled for waves of 64, where every layout would be wrong. Only the code generator
    // knows the size, so this folds away or becomes the whole kernel.
    if (__builtin_amdgcn_wavefrontsize() != wave_size) {
        __builtin_trap();
    }
    return __builtin_amdgcn_readfirstlane(thread_index() / wave_size);
}

TW_DEVICE void synchronize_warp() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

TW_DEVICE void synchronize_block() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

TW_DEVICE u32 exchange_word(u32 value, int mask) {
    // The source lane is given as an address in bytes.
    return static_cast<u32>(__builtin_amdgcn_ds_bpermute((lane_index() ^ mask) * 4, static_cast<int>(value)));
}

TW_DEVICE bool any_lane(bool condition) {
    // Unlike the ballots, this comparison has one name for both sizes of wave.
    constexpr int not_equal = 33;
    return __builtin_amdgcn_uicmp(condition ? 1 : 0, 0, not_equal) != 0;
}

/// Kernels of a stream never overlap here.
TW_DEVICE void await_previous_kernel() {}

TW_DEVICE float copy_here(float value) {
#ifdef __AMDGCN__
    asm volatile("" : "+v"(value));
#endif
    return value;
}

TW_DEVICE void keep_instruction_order() {
    __builtin_amdgcn_sched_barrier(0);
}

TW_DEVICE void prefetch_global(const void* /*address*/) {}

TW_DEVICE SharedAddress shared_memory() {
    return 0;
}

// Only a C-style cast can change a pointer's address space.
template <class T>
TW_DEVICE T load_global(const T* address) {
    const auto bits = *(const isa::InGlobal<T>*)address;
    return bit_cast<T>(bits);
}

template <class T>
TW_DEVICE void store_global(T* address, const T& value) {
    *(isa::InGlobal<T>*)address = bit_cast<typename isa::BitsOf<sizeof(T)>::Type>(value);
}

template <class T>
TW_DEVICE void store_global_if(bool condition, T* address, const T& value) {
    if (condition) {
        store_global(address, value);
    }
}

template <class T>
TW_DEVICE T load_shared(SharedAddress address) {
    const auto bits = *(const isa::InShared<T>*)(isa::arena + address);
    return bit_cast<T>(bits);
}

template <class T>
TW_DEVICE void store_shared(SharedAddress address, const T& value) {
    *(isa::InShared<T>*)(isa::arena + address) = bit_cast<typename isa::BitsOf<sizeof(T)>::Type>(value);
}

} // namespace tilework::kernel
