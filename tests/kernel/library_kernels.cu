// One of each of the library's kernels, for nvcc and clang-tidy, which never see the generated sources.
#include "tilework/kernel/epilogue/element_store.hpp"
#include "tilework/kernel/epilogue/functions.hpp"
#include "tilework/kernel/epilogue/sinks.hpp"
#include "tilework/kernel/epilogue/tma_store.hpp"
#include "tilework/kernel/loop/fragment.hpp"
#include "tilework/kernel/loop/hopper.hpp"
#include "tilework/kernel/loop/scaled_sum.hpp"
#include "tilework/kernel/ops/gemm.hpp"
#include "tilework/kernel/ops/reduce_partials.hpp"
#include "tilework/kernel/ops/repack.hpp"
#include "tilework/kernel/ops/sum_partials.hpp"

namespace tilework::kernel {

struct Layer {
    TW_DEVICE f32 operator()(f32 acc, f32 bias, f32 residual) const { return gelu(acc + bias) + residual; }
};

constexpr Varies row{.by_row = false, .by_column = true};
constexpr Varies matrix{.by_row = true, .by_column = true};

using Loop = HopperLoop<HopperShape{.rows = 128, .columns = 96, .warpgroups = 2, .teams = 1},
                        TmaView<bf16, 128, Major::k>, TmaView<bf16, 96, Major::mn>>;

template <class Output>
using Finish = Epilogue<EpilogueShape{Loop::accumulator_layout, Loop::consumer_warps, 16, false}, Layer,
                        Output, Operand<0, StagedOperand<f32, row>>, Operand<1, StagedOperand<bf16, matrix>>>;

using FinishSums = Epilogue<sum_partials_shape<SplitSums>, Layer, ElementStore<f16, false>,
                            Operand<0, DirectOperand<f64, row>>, Operand<1, DirectOperand<f16, matrix>>>;

using Views = FinishSums::Views;

TW_KERNEL(Loop::threads) aligned(TW_ARGUMENT Loop::Arguments operands, TW_ARGUMENT TileOrder order, TW_ARGUMENT Views views,
             TW_ARGUMENT MappedView output) {
    gemm<Loop, Finish<TmaStore<f32>>>(operands, order, Layer{}, views, output);
}

TW_KERNEL(Loop::threads) ragged(TW_ARGUMENT Loop::Arguments operands, TW_ARGUMENT TileOrder order, TW_ARGUMENT Views views,
            TW_ARGUMENT MatrixView output) {
    gemm<Loop, Finish<ElementStore<bf16>>>(operands, order, Layer{}, views, output);
}

TW_KERNEL(pass_threads) sum(SplitSums partials, TW_ARGUMENT Views views, TW_ARGUMENT MatrixView output) {
    sum_partials<f32, FinishSums>(partials, Layer{}, views, output);
}

TW_KERNEL(pass_threads) copy(TW_ARGUMENT RepackArguments arguments) {
    repack<u16>(arguments);
    repack<e2m1, bf16, e8m0>(arguments);
    repack<f32, ThreeTerms<true>>(arguments);
}

TW_KERNEL(pass_threads) reduce(TW_ARGUMENT ReduceArguments arguments) {
    reduce_partials<f32, f64, Plus, reduced_sum_width>(arguments);
}

struct Gate {
    TW_DEVICE Array<f32, 3> operator()(f32 acc, f32 gate) const {
        const f32 result = silu(acc) * gate;
        return {{result, result, result}};
    }
};

using GatedLoop = HopperLoop<HopperShape{.rows = 128, .columns = 128, .warpgroups = 2, .teams = 1},
                             TmaView<e4m3, 128, Major::k>, GatedTmaView<e5m2, 128, Major::k>>;

TW_KERNEL(GatedLoop::threads) experts(TW_ARGUMENT HopperArguments operands, TW_ARGUMENT OutputGroupOrder order,
             TW_ARGUMENT MappedView output, TW_ARGUMENT MatrixView partials) {
    using Output = Sinks<TmaStore<e4m3, store_buffer_bytes, true>, Amax<f32>, LineSums<f32, Axis::row>>;
    using Last =
        Epilogue<EpilogueShape{GatedLoop::accumulator_layout, GatedLoop::consumer_warps, 16, false, true},
                 Gate, Output>;
    gemm<GatedLoop, Last, ScaledSum<128, BlockScale<f32, false>, BlockScale<f32, true>, true>>(
        operands, order, Gate{}, Last::Views{}, Output::Arguments{output, {partials, {partials, {}}}});
}

using WideningLoop = HopperLoop<HopperShape{.rows = 128, .columns = 16, .warpgroups = 2, .teams = 1},
                                TmaView<i4, 128, Major::k, 256>, TmaView<bf16, 16, Major::k, 256>>;

TW_KERNEL(WideningLoop::threads) weights(TW_ARGUMENT HopperArguments operands, TW_ARGUMENT StreamOrder order, TW_ARGUMENT Views views,
             TW_ARGUMENT MatrixView output) {
    using Last =
        Epilogue<EpilogueShape{WideningLoop::accumulator_layout, WideningLoop::consumer_warps, 8, false},
                 Layer, ElementStore<bf16, false>, Operand<0, DirectOperand<f32, row>>,
                 Operand<1, DirectOperand<f16, matrix>>>;
    gemm<WideningLoop, Last, ScaledSum<64, BlockScale<bf16, false>>>(operands, order, Layer{}, views, output);
}

constexpr FragmentShape shape = fragment_shape(this_target, Instruction::mma_sync, sizeof(f16), false);
using Fragments = FragmentLoop<shape, StridedView<f16, shape, shape.rows, Major::k>,
                               StridedView<f16, shape, shape.columns, Major::mn>>;

TW_KERNEL(Fragments::threads) by_fragments(TW_ARGUMENT Fragments::Arguments operands, TW_ARGUMENT TileOrder order,
                  TW_ARGUMENT Views views, TW_ARGUMENT MatrixView output) {
    using Last = Epilogue<EpilogueShape{Fragments::accumulator_layout, Fragments::consumer_warps, 16, false},
                          Layer, ElementStore<f16, true, 8>, Operand<0, DirectOperand<f32, row>>,
                          Operand<1, DirectOperand<f16, matrix>>>;
    gemm<Fragments, Last>(operands, order, Layer{}, views, output);
}

} // namespace tilework::kernel
