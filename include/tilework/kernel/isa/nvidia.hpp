// NVIDIA's instructions for threads and memory, a thin function each.
#pragma once

#include "tilework/kernel/isa/primitives.hpp"

namespace tilework::kernel {

TW_DEVICE int thread_index() {
    int index;
    asm("mov.u32 %0, %%tid.x;" : "=r"(index));
    return index;
}

TW_DEVICE int block_index() {
    int index;
    asm("mov.u32 %0, %%ctaid.x;" : "=r"(index));
    return index;
}

TW_DEVICE int block_count() {
    int count;
    asm("mov.u32 %0, %%nctaid.x;" : "=r"(count));
    return count;
}

TW_DEVICE int lane_index() {
    return static_cast<int>(static_cast<u32>(thread_index()) % warp_size);
}

/// The shuffle shows the compiler that all lanes agree, so what follows from it stays in uniform registers.
TW_DEVICE int warp_index() {
    int index = static_cast<int>(static_cast<u32>(thread_index()) / warp_size);
    asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, 0xffffffff;" : "+r"(index));
    return index;
}

TW_DEVICE void synchronize_warp() {
    asm volatile("bar.warp.sync 0xffffffff;" ::: "memory");
}

TW_DEVICE void synchronize_block() {
    asm volatile("bar.sync 0;" ::: "memory");
}

TW_DEVICE u32 exchange_word(u32 value, int mask) {
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+r"(value) : "r"(mask));
    return value;
}

TW_DEVICE bool any_lane(bool condition) {
    u32 any;
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
        : "=r"(any)
        : "r"(static_cast<u32>(condition)));
    return any != 0;
}

TW_DEVICE void await_previous_kernel() {
    if constexpr (this_target.has_dependent_launch()) {
        asm volatile("griddepcontrol.wait;" ::: "memory");
        asm volatile("griddepcontrol.launch_dependents;");
    }
}

TW_DEVICE float copy_here(float value) {
    asm volatile("mov.b32 %0, %0;" : "+f"(value));
    return value;
}

TW_DEVICE void keep_instruction_order() {
    asm volatile("" ::: "memory");
}

TW_DEVICE void prefetch_global(const void* address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

TW_DEVICE SharedAddress shared_memory() {
    extern __attribute__((shared, aligned(1024))) u8 arena[];
    u64 address;
    asm("cvta.to.shared.u64 %0, %1;" : "=l"(address) : "l"(arena));
    return static_cast<SharedAddress>(address);
}

template <class T>
TW_DEVICE T load_global(const T* address) {
    return *address;
}

template <class T>
TW_DEVICE void store_global(T* address, const T& value) {
    *address = value;
}

#define TW_STORE_IF(form, ...)                                                                               \
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.global." form "; }" ::"r"(u32{condition}),     \
                 "l"(address), __VA_ARGS__                                                                   \
                 : "memory")

template <class T>
TW_DEVICE void store_global_if(bool condition, T* address, const T& value) {
    if constexpr (sizeof(T) == 1) {
        TW_STORE_IF("b8 [%1], %2", "r"(u32{bit_cast<u8>(value)}));
    } else if constexpr (sizeof(T) == 2) {
        TW_STORE_IF("b16 [%1], %2", "h"(bit_cast<u16>(value)));
    } else if constexpr (sizeof(T) == 4) {
        TW_STORE_IF("b32 [%1], %2", "r"(bit_cast<u32>(value)));
    } else if constexpr (sizeof(T) == 8) {
        TW_STORE_IF("b64 [%1], %2", "l"(bit_cast<u64>(value)));
    } else {
        const auto [a, b, c, d] = bit_cast<Vector<u32, 4>>(value).values;
        TW_STORE_IF("v4.b32 [%1], {%2, %3, %4, %5}", "r"(a), "r"(b), "r"(c), "r"(d));
    }
}

#undef TW_STORE_IF

template <class T>
TW_DEVICE T load_shared(SharedAddress address) {
    if constexpr (sizeof(T) == 1) {
        u32 bits;
        asm volatile("ld.shared.u8 %0, [%1];" : "=r"(bits) : "r"(address) : "memory");
        return bit_cast<T>(static_cast<u8>(bits));
    } else if constexpr (sizeof(T) == 2) {
        u16 bits;
        asm volatile("ld.shared.b16 %0, [%1];" : "=h"(bits) : "r"(address) : "memory");
        return bit_cast<T>(bits);
    } else if constexpr (sizeof(T) == 4) {
        u32 bits;
        asm volatile("ld.shared.b32 %0, [%1];" : "=r"(bits) : "r"(address) : "memory");
        return bit_cast<T>(bits);
    } else if constexpr (sizeof(T) == 8) {
        u64 bits;
        asm volatile("ld.shared.b64 %0, [%1];" : "=l"(bits) : "r"(address) : "memory");
        return bit_cast<T>(bits);
    } else {
        Vector<u32, 4> bits;
        auto& [a, b, c, d] = bits.values;
        asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                     : "r"(address)
                     : "memory");
        return bit_cast<T>(bits);
    }
}

template <class T>
TW_DEVICE void store_shared(SharedAddress address, const T& value) {
    if constexpr (sizeof(T) == 1) {
        asm volatile("st.shared.u8 [%0], %1;" ::"r"(address), "r"(u32{bit_cast<u8>(value)}) : "memory");
    } else if constexpr (sizeof(T) == 2) {
        asm volatile("st.shared.b16 [%0], %1;" ::"r"(address), "h"(bit_cast<u16>(value)) : "memory");
    } else if constexpr (sizeof(T) == 4) {
        asm volatile("st.shared.b32 [%0], %1;" ::"r"(address), "r"(bit_cast<u32>(value)) : "memory");
    } else if constexpr (sizeof(T) == 8) {
        asm volatile("st.shared.b64 [%0], %1;" ::"r"(address), "l"(bit_cast<u64>(value)) : "memory");
    } else {
        const auto bits = bit_cast<Vector<u32, 4>>(value);
        asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(bits.values[0]),
                     "r"(bits.values[1]), "r"(bits.values[2]), "r"(bits.values[3])
                     : "memory");
    }
}

template <bool transposed>
TW_DEVICE FourMatrices load_matrices(SharedAddress row) {
    FourMatrices pairs;
    auto& [a, b, c, d] = pairs.values;
    if constexpr (transposed) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                     : "r"(row)
                     : "memory");
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                     : "r"(row)
                     : "memory");
    }
    return pairs;
}

TW_DEVICE void store_matrices(SharedAddress row, const FourMatrices& pairs) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
                 "r"(pairs.values[0]), "r"(pairs.values[1]), "r"(pairs.values[2]), "r"(pairs.values[3])
                 : "memory");
}

TW_DEVICE void async_copy(SharedAddress to, const void* from, int valid_bytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(valid_bytes)
                 : "memory");
}

TW_DEVICE void commit_async_copies() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

template <int pending>
TW_DEVICE void wait_for_async_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
}

} // namespace tilework::kernel
