// The instructions that this processor has and that its operating system lets the process use.
#pragma once

namespace tilework::detail::cpu {

/// Most are the condition of the instruction set of that name.
struct Features {
    bool avx2 = false;
    bool avx_vnni = false;
    bool avx512 = false;
    bool avx512_vnni = false;
    bool avx512_bf16 = false;
    bool amx = false;
    bool neon_dot = false;
    /// vdpbf16ps is slower than widening its inputs and multiplying in f32.
    bool slow_bf16 = false;
};

/// On a processor with AMX, this asks Linux to let the process use it.
Features detect_features();

} // namespace tilework::detail::cpu
