// The emulator's instructions for NVIDIA's targets.
#pragma once

#include "tilework/kernel/isa/emulated/threads.hpp"

namespace tilework::kernel {

template <bool transposed>
TW_DEVICE FourMatrices load_matrices(SharedAddress row) {
    FourMatrices pairs;
    isa::machine->load_matrices(pairs.values, row, transposed);
    return pairs;
}

TW_DEVICE void store_matrices(SharedAddress row, const FourMatrices& pairs) {
    isa::machine->store_matrices(row, pairs.values);
}

TW_DEVICE void async_copy(SharedAddress to, const void* from, int valid_bytes) {
    isa::machine->async_copy(to, from, valid_bytes);
}

TW_DEVICE void commit_async_copies() {
    isa::machine->commit_async_copies();
}

template <int pending>
TW_DEVICE void wait_for_async_copies() {
    isa::machine->wait_for_async_copies(pending);
}

namespace isa {

template <class T>
inline constexpr const char* ptx_type = is_same<T, f16>    ? "f16"
                                        : is_same<T, bf16> ? "bf16"
                                        : is_same<T, tf32> ? "tf32"
                                        : is_same<T, e4m3> ? "e4m3"
                                        : is_same<T, e5m2> ? "e5m2"
                                        : is_same<T, i8>   ? "s8"
                                        : is_same<T, u8>   ? "u8"
                                                           : "unknown";

} // namespace isa

template <class A, class B>
TW_DEVICE void mma_sync(SumOf<A>* d, const Vector<u32, 4>& a, const Vector<u32, 2>& b) {
    static constexpr isa::MmaForm form{isa::ptx_type<A>, isa::ptx_type<B>, 16, 32 / sizeof(A)};
    isa::machine->mma_sync(d, &a, &b, &form);
}

template <int count>
TW_DEVICE void mma_sync(f64* d, const Vector<f64, count>& a, f64 b) {
    static constexpr isa::MmaForm form{"f64", "f64", 8 * count, 4};
    isa::machine->mma_sync(d, &a, &b, &form);
}

} // namespace tilework::kernel
