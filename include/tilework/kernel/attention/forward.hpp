// What a warp does between the two products of the forward pass, and after the last.
#pragma once

#include "tilework/kernel/attention/warp_rows.hpp"
#include "tilework/kernel/epilogue/reductions.hpp"

namespace tilework::kernel {

template <AttentionShape shape, class T, class Mask>
class ForwardPass {
    using Rows = WarpRows<shape, Mask>;
    using Softmax = OnlineSoftmax<f32, shape.biased>;
    static constexpr int lines = Rows::lines;

public:
    TW_DEVICE ForwardPass(const AttentionArguments& arguments, const AttentionTile& tile, int warp)
        : arguments_(arguments), rows_(arguments, tile, warp), split_(tile.split) {}

    /// Turns scores into weights.
    TW_DEVICE void weigh(Scores<shape>& both, Step step, SharedAddress /*statistics*/) {
        auto& scores = both.of_qk;
        rows_.mask(scores, step);
        f32 highest[lines] = {};
        for_each_register(scores, [&](int i, RegisterPlace place) {
            highest[place.line] =
                place.place == 0 ? scores.values[i] : isa::maximum(highest[place.line], scores.values[i]);
        });
        f32 unit = shape.biased ? 1 : arguments_.scale * log2_e<f32>;
        f32 bases[lines];
        bool is_huge = false;
        TW_UNROLL
        for (int line = 0; line < lines; ++line) {
            factors_[line] =
                softmax_[line].raise(across_lanes<Rows::sharing_lanes>(highest[line], Larger{}) * unit);
            bases[line] = softmax_[line].base();
            is_huge = is_huge || isa::magnitude(bases[line]) > largest_fused_base;
        }
        if (!shape.biased && any_lane(is_huge)) {
            for_each_register(
                scores, [&](int i, RegisterPlace) { scores.values[i] = copy_here(scores.values[i] * unit); });
            unit = 1;
        }
        for_each_register(scores, [&](int i, RegisterPlace place) {
            f32& score = scores.values[i];
            score = shape.biased ? Softmax::weight(score, bases[place.line])
                                 : Softmax::weight(isa::multiply_add(score, unit, -bases[place.line]), 0);
            softmax_[place.line].total += score;
        });
    }

    /// Must come between `weigh` and the sum of those weights.
    TW_DEVICE void rescale(Sums<shape>& sums) const {
        for_each_register(sums.of_vo,
                          [&](int i, RegisterPlace place) { sums.of_vo.values[i] *= factors_[place.line]; });
    }

    TW_DEVICE void finish(const Sums<shape>& sums) {
        const AttentionOrder& order = arguments_.order;
        const int heads_on = split_ * order.heads.value() * order.sharers.value();
        f32 shares[lines];
        TW_UNROLL
        for (int line = 0; line < lines; ++line) {
            Softmax& softmax = softmax_[line];
            softmax.total = across_lanes<Rows::sharing_lanes>(softmax.total, Plus{});
            shares[line] = softmax.share();
            auto row = rows_.at(line);
            row.head += heads_on;
            if (arguments_.log_sums.data != nullptr && rows_.speaks_for(row)) {
                f32* const log_sum = rows_.template start<f32>(arguments_.log_sums, row);
                if (order.splits.value() > 1) {
                    store_global(reinterpret_cast<Vector<f32, 2>*>(log_sum), {{softmax.peak, softmax.total}});
                } else {
                    store_global(log_sum, softmax.log_sum());
                }
            }
        }
        if (order.splits.value() > 1) {
            rows_.template store<f32>(vo, sums.of_vo, shares, heads_on);
        } else {
            rows_.template store<T>(vo, sums.of_vo, shares);
        }
    }

private:
    /// A fused multiply-add leaves the highest score what its base lost in rounding. Past this, that could
    /// grow until the weights overflow, so the scores are rounded first.
    static constexpr f32 largest_fused_base = 1 << 20;

    const AttentionArguments& arguments_;
    Rows rows_;
    int split_;
    /// Each lane has its own part of the total until the end.
    Softmax softmax_[lines];
    f32 factors_[lines];
};

} // namespace tilework::kernel
