// Each pass and each loop of attention, for nvcc and clang-tidy, which never see the generated sources.
#include "tilework/kernel/attention/fragment_loop.hpp"
#include "tilework/kernel/attention/hopper_loop.hpp"
#include "tilework/kernel/ops/attend.hpp"
#include "tilework/kernel/ops/merge_splits.hpp"

namespace tilework::kernel {

constexpr AttentionShape overlapped{.pass = AttentionPass::forward,
                                    .instruction = Instruction::wgmma,
                                    .lanes = warp_size,
                                    .rows = 128,
                                    .warps = 8,
                                    .block = 64,
                                    .stages = 2,
                                    .depths = {64, 64},
                                    .overlaps = true,
                                    .takes_turns = true};

TW_KERNEL(overlapped.threads()) forward(TW_ARGUMENT AttentionArguments arguments, TW_ARGUMENT AttentionMaps maps) {
    attend<HopperAttention, overlapped, bf16, u8>(arguments, maps);
}

TW_INLINE constexpr AttentionShape small(AttentionPass pass) {
    return {.pass = pass,
            .instruction = Instruction::mma_sync,
            .lanes = warp_size,
            .rows = 16,
            .warps = 1,
            .block = 16,
            .stages = 2,
            .depths = {32, 32},
            .biased = true};
}

TW_KERNEL(warp_size) queries(TW_ARGUMENT AttentionArguments arguments) {
    attend<FragmentAttention, small(AttentionPass::queries), f16, f32>(arguments);
}

TW_KERNEL(warp_size) keys(TW_ARGUMENT AttentionArguments arguments) {
    attend<FragmentAttention, small(AttentionPass::keys), f16, void>(arguments);
}

TW_KERNEL(pass_threads) merge(TW_ARGUMENT MergeArguments arguments) {
    merge_splits<f16, false>(arguments);
}

} // namespace tilework::kernel
