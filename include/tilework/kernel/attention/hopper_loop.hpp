// Attention's loop for Hopper: one thread loads with TMA while warpgroups multiply with wgmma and weigh.
#pragma once

#include "tilework/kernel/attention/hopper_rings.hpp"
#include "tilework/kernel/attention/warp_rows.hpp"
#include "tilework/kernel/isa/wgmma.hpp"

namespace tilework::kernel {

/// `Pass` is ForwardPass, QueriesPass or KeysPass. Each warpgroup has 64 rows.
template <AttentionShape shape, class T, class Pass>
class HopperAttention {
    static constexpr HopperShape roles = shape.roles();
    static_assert(shape.rows == roles.warpgroups * wgmma_rows, "give each warpgroup 64 rows");
    static_assert(shape.parts == 1 ||
                      (shape.width(qk) % panel_width == 0 && shape.width(vo) % panel_width == 0),
                  "make each part whole panels");
    static_assert(shape.stages >= 2, "a step's stage is still in use when the next step starts");

public:
    static TW_DEVICE void run(const AttentionArguments& arguments, const AttentionMaps& maps) {
        HopperAttention loop;
        if (loop.warp_ == shape.warps && elect_lane()) {
            prefetch(maps.residents[qk].map);
            prefetch(maps.streams[qk].map);
            prefetch(maps.streams[vo].map);
            loop.rings_.set_up();
        }
        synchronize_block();
        if (loop.warp_ >= shape.warps) {
            if constexpr (roles.trades_registers()) {
                shrink_registers_to<roles.producer_registers()>();
            }
            if (loop.warp_ == shape.warps && elect_lane()) {
                for_each_tile<shape>(arguments.order,
                                     [&](const AttentionTile& tile) { loop.rings_.fill(maps, tile); });
            }
        } else {
            if constexpr (roles.trades_registers()) {
                grow_registers_to<roles.consumer_registers()>();
            }
            for_each_tile<shape>(arguments.order,
                                 [&](const AttentionTile& tile) { loop.consume(arguments, tile); });
        }
    }

private:
    using Places = AttentionPlaces<shape>;
    using Rounded = decltype(packed<T>(Scores<shape>{}.of_qk));

    /// Named for the sums that they go into, with the stage that they are to multiply.
    struct Weights {
        Rounded for_qk;
        Rounded for_vo;
        int stage;
        u32 parity;
    };

    TW_DEVICE void consume(const AttentionArguments& arguments, const AttentionTile& tile) {
        Pass pass(arguments, tile, warp_);
        Sums<shape> sums{};
        if (tile.steps > 0) {
            rings_.residents.wait_until_full();
            rings_.residents.advance();
            if constexpr (shape.overlaps) {
                overlap_steps(pass, sums, tile);
            } else {
                take_steps(pass, sums, tile);
            }
        }
        pass.finish(sums);
    }

    TW_DEVICE void take_steps(Pass& pass, Sums<shape>& sums, const AttentionTile& tile) {
        Step step = tile.first_step;
        int left = tile.steps;
        TW_NO_UNROLL
        do {
            Weights weights = weigh_alone(pass, step, --left == 0);
            pass.rescale(sums);
            sum_alone(sums, weights, tile.part);
            step = tile.after<shape>(step);
        } while (left > 0);
    }

    /// A step's scores start just before the sums of the step before, which run while they are weighed.
    TW_DEVICE void overlap_steps(Pass& pass, Sums<shape>& sums, const AttentionTile& tile) {
        Step step = tile.first_step;
        Weights weights = weigh_alone(pass, step, tile.steps == 1);
        TW_NO_UNROLL
        for (int left = tile.steps - 1; left > 0; --left) {
            step = tile.after<shape>(step);
            Scores<shape> scores;
            start_scores(scores);
            start_sums(sums, weights, tile.part);
            pass_turn();
            wgmma_wait<1>();
            weigh(pass, scores, step, left == 1);
            // ptxas would move the wait for the sums above the exponentials, but not past a branch. This
            // wait has one, and passes at once.
            hold(scores);
            wait(rings_.streams[shape.has_sums(vo) ? vo : qk].full(weights.stage), weights.parity);
            end_sums(sums, weights);
            pass.rescale(sums);
            weights = round(scores);
        }
        sum_alone(sums, weights, tile.part);
    }

    TW_DEVICE Weights weigh_alone(Pass& pass, Step step, bool is_last) {
        Scores<shape> scores;
        start_scores(scores);
        pass_turn();
        wgmma_wait<0>();
        weigh(pass, scores, step, is_last);
        return round(scores);
    }

    TW_DEVICE void sum_alone(Sums<shape>& sums, Weights& weights, int part) {
        take_turn();
        start_sums(sums, weights, part);
        pass_turn();
        end_sums(sums, weights);
    }

    /// Takes the turn once the stage is there.
    TW_DEVICE void start_scores(Scores<shape>& scores) {
        ring().wait_until_full();
        reserve_for_wgmma(scores.of_qk.values);
        if constexpr (shape.has_scores(vo)) {
            wait(rings_.streams[vo].full(ring().stage), ring().parity);
            reserve_for_wgmma(scores.of_vo.values);
        }
        take_turn();
        wgmma_fence();
        start_product<qk>(scores.of_qk.values);
        if constexpr (shape.has_scores(vo)) {
            start_product<vo>(scores.of_vo.values);
        }
        wgmma_commit();
    }

    template <Side side>
    TW_DEVICE void start_product(f32* scores) {
        constexpr int depth = shape.depths[side];
        const auto own_rows = static_cast<u32>(warpgroup() * wgmma_rows * swizzle_bytes);
        const u64 resident = wgmma_descriptor(Places::template resident<side>() + own_rows, 0);
        const u64 stream = wgmma_descriptor(Places::template stream<side>(ring().stage), 0);
        const auto offset = [](int rows, int k) {
            return static_cast<u32>(k / panel_width * rows * swizzle_bytes + k % panel_width * 2);
        };
        TW_UNROLL
        for (int k = 0; k < depth; k += step_depth) {
            wgmma<T, T, shape.block, false, false>(scores,
                                                   advance_descriptor(resident, offset(shape.rows, k)),
                                                   advance_descriptor(stream, offset(shape.block, k)), k > 0);
        }
    }

    /// The scores' products must have finished.
    TW_DEVICE void weigh(Pass& pass, Scores<shape>& scores, Step step, bool is_last) {
        hold(scores);
        if constexpr (!shape.has_sums(qk) || !shape.has_sums(vo)) {
            release(rings_.streams[shape.has_sums(qk) ? vo : qk], ring().stage);
        }
        if (is_last) {
            release(rings_.residents, 0);
        }
        pass.weigh(scores, step, Places::statistics(ring().stage));
    }

    /// Leaves the ring at the next step.
    TW_DEVICE Weights round(const Scores<shape>& scores) {
        Weights weights;
        if constexpr (shape.has_sums(qk)) {
            weights.for_qk = packed<T>(scores.of_vo);
        }
        if constexpr (shape.has_sums(vo)) {
            weights.for_vo = packed<T>(scores.of_qk);
        }
        weights.stage = ring().stage;
        weights.parity = ring().parity;
        ring().advance();
        return weights;
    }

    TW_DEVICE void start_sums(Sums<shape>& sums, Weights& weights, int part) {
        if constexpr (!shape.has_scores(vo)) {
            wait(rings_.streams[vo].full(weights.stage), weights.parity);
        }
        hold(sums, weights);
        wgmma_fence();
        if constexpr (shape.has_sums(vo)) {
            start_sum<vo>(sums.of_vo.values, weights.for_vo, weights.stage, part);
        }
        if constexpr (shape.has_sums(qk)) {
            start_sum<qk>(sums.of_qk.values, weights.for_qk, weights.stage, part);
        }
        wgmma_commit();
    }

    template <Side side>
    static TW_DEVICE void start_sum(f32* sums, const Rounded& weights, int stage, int part) {
        constexpr int width = shape.width(side);
        constexpr u32 panel_bytes = shape.block * swizzle_bytes;
        const u32 own_panels =
            shape.parts > 1 ? static_cast<u32>(part * width / panel_width) * panel_bytes : 0;
        const u64 stream = wgmma_descriptor(Places::template stream<side>(stage) + own_panels, panel_bytes);
        TW_UNROLL
        for (int k = 0; k < shape.block; k += step_depth) {
            const u32* const words = &weights.words[k / 4];
            wgmma<T, width, true>(sums, FourMatrices{{words[0], words[1], words[2], words[3]}},
                                  advance_descriptor(stream, static_cast<u32>(k * swizzle_bytes)), true);
        }
    }

    TW_DEVICE void end_sums(Sums<shape>& sums, Weights& weights) {
        wgmma_wait<0>();
        hold(sums, weights);
        if constexpr (shape.pass == AttentionPass::keys) {
            // One lane speaks for all that have read the statistics.
            synchronize_warp();
        }
        if constexpr (shape.has_sums(qk)) {
            release(rings_.streams[qk], weights.stage);
        }
        if constexpr (shape.has_sums(vo)) {
            release(rings_.streams[vo], weights.stage);
        }
    }

    /// These two keep other uses of the registers on their side of the call.
    static TW_DEVICE void hold(Scores<shape>& scores) {
        hold_until_here(scores.of_qk.values);
        if constexpr (shape.has_scores(vo)) {
            hold_until_here(scores.of_vo.values);
        }
    }

    static TW_DEVICE void hold(Sums<shape>& sums, Weights& weights) {
        if constexpr (shape.has_sums(qk)) {
            hold_until_here(sums.of_qk.values);
            hold_until_here(weights.for_qk.words);
        }
        if constexpr (shape.has_sums(vo)) {
            hold_until_here(sums.of_vo.values);
            hold_until_here(weights.for_vo.words);
        }
    }

    static TW_DEVICE void release(const StageRing& ring, int stage) {
        if (lane_index() == 0) {
            arrive(ring.empty(stage));
        }
    }

    /// The first warpgroup's first wait passes at once.
    TW_DEVICE void take_turn() {
        if constexpr (shape.takes_turns) {
            wait(rings_.turn(warpgroup()), turn_parity_);
            turn_parity_ ^= 1;
        }
    }

    TW_DEVICE void pass_turn() const {
        if (shape.takes_turns && lane_index() == 0) {
            arrive(rings_.turn(warpgroup() + 1 == roles.warpgroups ? 0 : warpgroup() + 1));
        }
    }

    [[nodiscard]] TW_DEVICE int warpgroup() const {
        return static_cast<int>(static_cast<u32>(warp_) / warps_per_warpgroup);
    }

    /// A consumer is at the same place in both streams' rings, and counts in this one.
    TW_DEVICE StageRing& ring() { return rings_.streams[qk]; }

    static constexpr int step_depth = wgmma_depth_bytes / sizeof(T);

    HopperRings<shape> rings_;
    int warp_ = warp_index();
    u32 turn_parity_ = warpgroup() == 0 ? 1 : 0;
};

} // namespace tilework::kernel
