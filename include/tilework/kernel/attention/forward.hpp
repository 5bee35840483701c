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
        bool rises = false;
        TW_UNROLL
        for (int line = 0; line < lines; ++line) {
            highest[line] *= unit;
            rises = rises || outgrows(highest[line], line);
        }
        has_risen_ = any_lane(rises);
        if (has_risen_) {
            raise(highest);
        }
        if (is_huge_) {
            for_each_register(
                scores, [&](int i, RegisterPlace) { scores.values[i] = copy_here(scores.values[i] * unit); });
            unit = 1;
        }
        for_each_register(scores, [&](int i, RegisterPlace place) {
            f32& score = scores.values[i];
            score = shape.biased ? Softmax::weight(score, bases_[place.line])
                                 : Softmax::weight(isa::multiply_add(score, unit, -bases_[place.line]), 0);
            softmax_[place.line].total += score;
        });
    }

    /// Must come between `weigh` and the sum of those weights.
    TW_DEVICE void rescale(Sums<shape>& sums) const {
        if (has_risen_) {
            for_each_register(sums.of_vo, [&](int i, RegisterPlace place) {
                sums.of_vo.values[i] *= factors_[place.line];
            });
        }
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
    /// A row keeps its peak until a weight would pass 4, so most steps need no shuffle and rescale nothing.
    /// With more room, a key that has nearly all the weight would have that rounded.
    [[nodiscard]] TW_DEVICE bool outgrows(f32 score, int line) const {
        constexpr f32 room = shape.biased ? 2 / log2_e<f32> : 2;
        return !(score <= softmax_[line].peak + room);
    }

    /// Each row decides for itself, so its peak does not depend on the warp's other rows.
    TW_DEVICE void raise(const f32 (&highest)[lines]) {
        bool is_huge = false;
        TW_UNROLL
        for (int line = 0; line < lines; ++line) {
            const f32 of_row = across_lanes<Rows::sharing_lanes>(highest[line], Larger{});
            factors_[line] = softmax_[line].raise(outgrows(of_row, line) ? of_row : softmax_[line].peak);
            bases_[line] = softmax_[line].base();
            is_huge = is_huge || isa::magnitude(bases_[line]) > largest_fused_base;
        }
        is_huge_ = !shape.biased && any_lane(is_huge);
    }

    /// A fused multiply-add leaves the highest score what its base lost in rounding. Past this, that could
    /// grow until the weights overflow, so the scores are rounded first.
    static constexpr f32 largest_fused_base = 1 << 20;

    const AttentionArguments& arguments_;
    Rows rows_;
    int split_;
    /// Each lane has its own part of the total until the end.
    Softmax softmax_[lines];
    f32 bases_[lines] = {};
    f32 factors_[lines] = {};
    /// Whether any of the warp's peaks did in the last step.
    bool has_risen_ = false;
    bool is_huge_ = false;
};

} // namespace tilework::kernel
