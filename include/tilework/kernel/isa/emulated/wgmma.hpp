// The emulator's form of the instructions in isa/wgmma.hpp, which says what they do.
#pragma once

#include "tilework/kernel/isa/device.hpp"

namespace tilework::kernel {

TW_DEVICE void wgmma_fence() {
    isa::machine->wgmma_fence();
}

TW_DEVICE void wgmma_commit() {
    isa::machine->wgmma_commit();
}

template <int pending>
TW_DEVICE void wgmma_wait() {
    isa::machine->wgmma_wait(pending);
}

template <class T, int count>
TW_DEVICE void hold_until_here(T (& /*registers*/)[count]) {}

template <class T, int count>
TW_DEVICE void reserve_for_wgmma(T (& /*registers*/)[count]) {}

namespace isa {

template <class T>
inline constexpr WgmmaInput wgmma_input = is_same<T, f16>    ? WgmmaInput::f16
                                          : is_same<T, bf16> ? WgmmaInput::bf16
                                          : is_same<T, tf32> ? WgmmaInput::tf32
                                          : is_same<T, e4m3> ? WgmmaInput::e4m3
                                          : is_same<T, e5m2> ? WgmmaInput::e5m2
                                          : is_same<T, i8>   ? WgmmaInput::s8
                                                             : WgmmaInput::u8;

} // namespace isa

template <class A, class B, int columns, bool transpose_a, bool transpose_b>
TW_DEVICE void wgmma(SumOf<A>* d, u64 a, u64 b, bool add) {
    check_wgmma<A, B, columns, transpose_a || transpose_b>();
    isa::machine->wgmma(d, nullptr, a, b, add,
                        {isa::wgmma_input<A>, isa::wgmma_input<B>, columns, transpose_a, transpose_b});
}

template <class T, int columns, bool transpose_b>
TW_DEVICE void wgmma(f32* d, const FourMatrices& a, u64 b, bool add) {
    check_wgmma<T, T, columns, true>();
    isa::machine->wgmma(d, a.values, 0, b, add,
                        {isa::wgmma_input<T>, isa::wgmma_input<T>, columns, false, transpose_b});
}

} // namespace tilework::kernel
