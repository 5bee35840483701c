// One of each kernel of convolutions, for nvcc and clang-tidy, which never see the generated sources.
#include "tilework/kernel/epilogue/element_store.hpp"
#include "tilework/kernel/loop/fragment.hpp"
#include "tilework/kernel/loop/hopper.hpp"
#include "tilework/kernel/loop/tma_window_view.hpp"
#include "tilework/kernel/loop/window_view.hpp"
#include "tilework/kernel/ops/depthwise.hpp"
#include "tilework/kernel/ops/depthwise_gradient.hpp"
#include "tilework/kernel/ops/gemm.hpp"
#include "tilework/kernel/ops/pack_grid.hpp"

namespace tilework::kernel {

struct Residual {
    TW_DEVICE f32 operator()(f32 acc, f32 residual) const { return acc + residual; }
};

template <EpilogueShape shape, class Output>
using Finish = Epilogue<shape, Residual, Output, Operand<0, FoldedOperand<f16>>>;

template <class Loop>
using FinishOf = Finish<EpilogueShape{Loop::accumulator_layout, Loop::consumer_warps, 16, false},
                        ElementStore<f16, true, 8, FoldedView>>;

using Views = Array<FoldedView, 1>;

using Forward = HopperLoop<HopperShape{.rows = 64, .columns = 32, .warpgroups = 1, .teams = 1},
                           TmaWindowView<f16, 64, Major::k, 2, 64>, TmaView<f16, 32, Major::k>>;

TW_KERNEL(Forward::threads) forward(TW_ARGUMENT Forward::Arguments operands, TW_ARGUMENT TileOrder order, TW_ARGUMENT Views views,
             TW_ARGUMENT FoldedView output) {
    gemm<Forward, FinishOf<Forward>>(operands, order, Residual{}, views, output);
}

constexpr FragmentShape shape = fragment_shape(this_target, Instruction::mma_sync, sizeof(f16), false);
using Gradient = FragmentLoop<shape, StridedView<f16, shape, shape.rows, Major::mn>,
                              WindowView<f16, shape, shape.columns, Major::mn, 3>>;

TW_KERNEL(Gradient::threads) gradient(TW_ARGUMENT Gradient::Arguments operands, TW_ARGUMENT TileOrder order, TW_ARGUMENT Views views,
              TW_ARGUMENT FoldedView output) {
    gemm<Gradient, FinishOf<Gradient>>(operands, order, Residual{}, views, output);
}

constexpr DepthwiseShape pairs{
    .axes = 2, .lanes = wave_size, .lanes_across = 8, .pixels = 4, .columns = 4, .group_width = 2, .taps = 3};

TW_KERNEL(pass_threads) narrow(TW_ARGUMENT DepthwiseArguments arguments, TW_ARGUMENT Views views, TW_ARGUMENT LinedView output) {
    using Last = Finish<depthwise_shape<pairs>, ElementStore<f16, false, 4, LinedView>>;
    depthwise<f16, f16, pairs, Last>(arguments, Residual{}, views, output);
}

TW_KERNEL(pass_threads) narrow_gradient(TW_ARGUMENT DepthwiseGradientArguments arguments) {
    depthwise_gradient<bf16, pairs>(arguments);
}

TW_KERNEL(pass_threads) pack(TW_ARGUMENT PackArguments arguments) {
    pack_grid<u16>(arguments);
}

} // namespace tilework::kernel
