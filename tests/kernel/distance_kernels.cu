// One of each of the kernels for distances, for nvcc and clang-tidy, which never see the generated sources.
#include "tilework/kernel/epilogue/doubts.hpp"
#include "tilework/kernel/epilogue/element_store.hpp"
#include "tilework/kernel/epilogue/nearest.hpp"
#include "tilework/kernel/epilogue/sinks.hpp"
#include "tilework/kernel/loop/fragment.hpp"
#include "tilework/kernel/loop/hopper.hpp"
#include "tilework/kernel/ops/gemm.hpp"
#include "tilework/kernel/ops/prepare_rows.hpp"
#include "tilework/kernel/ops/rank.hpp"
#include "tilework/kernel/ops/repair.hpp"
#include "tilework/kernel/ops/scan.hpp"
#include "tilework/kernel/ops/select.hpp"

namespace tilework::kernel {

constexpr Formula correlation{RowMap::centred_unit, Pairing::squared_difference, Ending::half};
constexpr Formula euclidean{RowMap::none, Pairing::squared_difference, Ending::root};

TW_KERNEL(pass_threads) prepare_centred(TW_ARGUMENT RowArguments arguments) {
    prepare_rows<RowMap::centred_unit, f64, Row<f64, 2>, true>(arguments);
}

TW_KERNEL(pass_threads) repair_euclidean(TW_ARGUMENT RepairArguments arguments) {
    repair<euclidean, f32, Row<f16, 8>>(arguments);
}

TW_KERNEL(pass_threads) scan_correlation(TW_ARGUMENT ScanArguments arguments, TW_ARGUMENT NearestArguments output) {
    scan<correlation, f32, Row<u8, 1>, 8, Nearest<f32, NearestShape{8, 8, 8, 1, 1, 0}>>(arguments, output);
}

TW_KERNEL(sorting_threads) select_from_lists(TW_ARGUMENT SelectArguments arguments) {
    select<f32, true, true>(arguments);
}

TW_KERNEL(sorting_threads) select_from_keys(TW_ARGUMENT SelectArguments arguments) {
    select<f64, false, false>(arguments);
}

TW_KERNEL(sorting_threads) rank_euclidean(TW_ARGUMENT RankArguments arguments) {
    rank<euclidean, Row<f32, 4>, f32, true>(arguments);
}

struct Key {
    TW_DEVICE f32 operator()(f32 acc, f32 x_norm, f32 y_norm) const { return x_norm + y_norm - 2 * acc; }
};

using Loop = HopperLoop<HopperShape{.rows = 128, .columns = 128, .warpgroups = 2, .teams = 1},
                        TmaView<f16, 128, Major::k>, TmaView<f16, 128, Major::k>>;
using Search = Epilogue<EpilogueShape{Loop::accumulator_layout, Loop::consumer_warps, 32, true}, Key,
                        Nearest<f32, NearestShape{16, 16, 64, 1, 8, 16}>,
                        Operand<0, StagedOperand<f32, Varies{.by_row = true, .by_column = false}>>,
                        Operand<1, StagedOperand<f32, Varies{.by_row = false, .by_column = true}>>>;

TW_KERNEL(Loop::threads) search(TW_ARGUMENT HopperArguments operands, TW_ARGUMENT RunOrder order, TW_ARGUMENT Search::Views views,
            TW_ARGUMENT NearestArguments output) {
    gemm<Loop, Search>(operands, order, Key{}, views, output);
}

struct Twice {
    TW_DEVICE Array<f32, 2> operator()(f32 acc) const { return {{acc, acc}}; }
};

constexpr FragmentShape shape = fragment_shape(this_target, Instruction::fma, sizeof(f32), false);
using Direct = FragmentLoop<shape, StridedView<f32, shape, shape.rows, Major::k>,
                            StridedView<f32, shape, shape.columns, Major::k>, Pairing::jensen_shannon>;

TW_KERNEL(Direct::threads) paired(TW_ARGUMENT FragmentArguments operands, TW_ARGUMENT TileOrder order,
            TW_ARGUMENT MatrixView output, TW_ARGUMENT DoubtArguments doubts) {
    using Output = Sinks<ElementStore<f32, false>, Doubts<f32>>;
    using Last =
        Epilogue<EpilogueShape{Direct::accumulator_layout, Direct::consumer_warps, 16, false}, Twice, Output>;
    gemm<Direct, Last>(operands, order, Twice{}, Last::Views{}, Output::Arguments{output, {doubts, {}}});
}

} // namespace tilework::kernel
