// Attention's loop for mma.sync, MFMA, WMMA, dot products and FMA: every warp copies and multiplies.
#pragma once

#include "tilework/kernel/attention/fragment_copies.hpp"
#include "tilework/kernel/attention/lift.hpp"

namespace tilework::kernel {

/// `Pass` is ForwardPass, QueriesPass or KeysPass. Asynchronous copies run ahead by all stages but one.
/// Others have one stage, and a multiprocessor's other blocks multiply while one copies.
template <AttentionShape shape, class T, class Pass>
class FragmentAttention {
    using Places = AttentionPlaces<shape>;
    using Copies = FragmentCopies<shape, T>;
    using Products = FragmentProducts<shape, T>;
    static constexpr bool lifts = this_target.flushes_subnormals && is_same<T, f16>;
    static_assert(Copies::asynchronous == (shape.stages > 1), "only asynchronous copies take several stages");

public:
    static TW_DEVICE void run(const AttentionArguments& arguments) {
        const int warp = warp_index();
        for_each_tile<shape>(arguments.order, [&](const AttentionTile& tile) {
            Pass pass(arguments, tile, warp);
            Sums<shape> sums{};
            Lift<shape, lifts && shape.has_sums(qk)> lift_of_qk;
            Lift<shape, lifts && shape.has_sums(vo)> lift_of_vo;
            for_each_step(Copies(arguments, tile), tile, [&](Step step, int stage) {
                Scores<shape> scores;
                scores.of_qk = score<qk>(warp, stage);
                if constexpr (shape.has_scores(vo)) {
                    scores.of_vo = score<vo>(warp, stage);
                }
                pass.weigh(scores, step, Places::statistics(stage));
                pass.rescale(sums);
                lift_of_qk.raise(scores.of_vo, sums.of_qk);
                lift_of_vo.raise(scores.of_qk, sums.of_vo);
                if constexpr (shape.has_sums(vo)) {
                    Products::add(sums.of_vo, scores.of_qk, Places::template stream<vo>(stage), tile.part);
                }
                if constexpr (shape.has_sums(qk)) {
                    Products::add(sums.of_qk, scores.of_vo, Places::template stream<qk>(stage), tile.part);
                }
            });
            lift_of_qk.lower(sums.of_qk);
            lift_of_vo.lower(sums.of_vo);
            pass.finish(sums);
        });
    }

private:
    template <Side side>
    static TW_DEVICE auto score(int warp, int stage) {
        return Products::template score<side>(Places::template resident<side>(), warp,
                                              Places::template stream<side>(stage));
    }

    /// Calls `body` with each step once that is in a stage. The steps before the first only copy.
    template <class Body>
    static TW_DEVICE void for_each_step(const Copies& copies, const AttentionTile& tile, Body body) {
        constexpr int lead = shape.stages - 1;
        if (tile.steps == 0) {
            return;
        }
        copies.copy_residents();
        Step copied = tile.first_step;
        Step step = tile.first_step;
        int free = 0;
        TW_NO_UNROLL
        for (int index = -lead; index < tile.steps; ++index) {
            if constexpr (lead > 0) {
                wait_for_async_copies<lead - 1>();
            }
            // This frees the stage of the step before. With a lead, it also shows this step's to all.
            synchronize_block();
            if (index + lead < tile.steps) {
                copies.copy_step(copied, free);
                copied = tile.after<shape>(copied);
            }
            if constexpr (lead > 0) {
                commit_async_copies();
            } else {
                synchronize_block();
            }
            free = free == lead ? 0 : free + 1;
            if (index >= 0) {
                body(step, free);
                step = tile.after<shape>(step);
            }
        }
        // The next tile's residents must wait for the last readers of these.
        synchronize_block();
    }
};

} // namespace tilework::kernel
