// What a warp does between the products of the two passes that make the gradients.
//
// Both make the weights P again from the log-sums. With dP = dO Vᵀ, the scores' gradient is
// dS = P × (dP − mean), where the mean of dP under the weights equals dO · O.
#pragma once

#include "tilework/kernel/attention/warp_rows.hpp"
#include "tilework/kernel/epilogue/reductions.hpp"

namespace tilework::kernel {

/// Of a score that has been masked.
template <AttentionShape shape>
TW_DEVICE f32 weight_at(f32 score, f32 scale, f32 base) {
    using Softmax = OnlineSoftmax<f32, shape.biased>;
    return shape.biased ? Softmax::weight(score, base)
                        : Softmax::weight(isa::multiply_add(score, scale * log2_e<f32>, -base), 0);
}

/// Makes dQ, and the statistics that the pass over keys needs.
template <AttentionShape shape, class T, class Mask>
class QueriesPass {
    using Rows = WarpRows<shape, Mask>;
    static constexpr int lines = Rows::lines;

public:
    TW_DEVICE QueriesPass(const AttentionArguments& arguments, const AttentionTile& tile, int warp)
        : arguments_(arguments), rows_(arguments, tile, warp) {
        TW_UNROLL
        for (int line = 0; line < lines; ++line) {
            const auto row = rows_.at(line);
            const f32 base = base_of(load_global(rows_.template start<const f32>(arguments.log_sums, row)));
            bases_[line] = shape.biased ? base : base * log2_e<f32>;
            means_[line] = mean_of(row);
            if (arguments.log_sum_gradients.data != nullptr) {
                means_[line] -=
                    load_global(rows_.template start<const f32>(arguments.log_sum_gradients, row));
            }
        }
    }

    TW_DEVICE void weigh(Scores<shape>& scores, Step step, SharedAddress /*statistics*/) {
        rows_.mask(scores.of_qk, step);
        for_each_register(scores.of_qk, [&](int i, RegisterPlace place) {
            const f32 weight = weight_at<shape>(scores.of_qk.values[i], arguments_.scale, bases_[place.line]);
            scores.of_vo.values[i] = weight * (scores.of_vo.values[i] - means_[place.line]);
            if constexpr (shape.biased) {
                totals_[place.line] += weight;
            }
        });
    }

    TW_DEVICE void rescale(Sums<shape>& /*sums*/) const {}

    TW_DEVICE void finish(const Sums<shape>& sums) const {
        f32 factors[lines];
        TW_UNROLL
        for (int line = 0; line < lines; ++line) {
            f32 share = 1;
            if constexpr (shape.biased) {
                share =
                    share_of_hidden(bases_[line], across_lanes<Rows::sharing_lanes>(totals_[line], Plus{}));
            }
            factors[line] = share * arguments_.scale;
            if (const auto row = rows_.at(line); rows_.speaks_for(row)) {
                store_global(rows_.template start<QueryStatistics>(arguments_.statistics, row),
                             QueryStatistics{bases_[line], means_[line], share, 0});
            }
        }
        rows_.template store<T>(qk, sums.of_qk, factors);
    }

private:
    [[nodiscard]] TW_DEVICE f32 mean_of(const typename Rows::Row& row) const {
        constexpr int run = shape.vectors ? vector_bytes / sizeof(T) : 1;
        constexpr int leap = run * Rows::lanes_in_row;
        const auto load = [&](const HeadView& view, int column) {
            const T* const first =
                rows_.template start<const T>(view, row) + column * (shape.vectors ? 1 : view.column_stride);
            return load_global(reinterpret_cast<const Vector<T, run>*>(first));
        };
        f32 mean = 0;
        for (int column = Rows::place_in_row() * run; column < arguments_.head_sizes[vo]; column += leap) {
            const auto outputs = load(arguments_.output, column);
            const auto gradients = load(arguments_.residents[vo], column);
            TW_UNROLL
            for (int i = 0; i < run; ++i) {
                mean = isa::multiply_add(to_f32(outputs.values[i]), to_f32(gradients.values[i]), mean);
            }
        }
        return across_lanes<Rows::sharing_lanes>(mean, Plus{});
    }

    const AttentionArguments& arguments_;
    Rows rows_;
    f32 bases_[lines];
    f32 means_[lines];
    f32 totals_[lines] = {};
};

/// Makes dK and dV. Its rows are keys and its columns queries.
template <AttentionShape shape, class T, class Mask>
class KeysPass {
    using Rows = WarpRows<shape, Mask>;

public:
    TW_DEVICE KeysPass(const AttentionArguments& arguments, const AttentionTile& tile, int warp)
        : scale_(arguments.scale), rows_(arguments, tile, warp) {}

    /// `statistics` has those of the step's queries.
    TW_DEVICE void weigh(Scores<shape>& scores, Step step, SharedAddress statistics) const {
        constexpr u32 stride = sizeof(QueryStatistics);
        rows_.mask(scores.of_qk, step);
        const SharedAddress first = statistics + static_cast<u32>(Rows::first_column()) * stride;
        Vector<f32, shape.biased ? 4 : 2> columns[decltype(scores.of_qk)::size / Rows::lines];
        for_each_register(scores.of_qk, [&](int i, RegisterPlace place) {
            auto& column = columns[place.place];
            if (place.line == 0) {
                column = load_shared<Vector<f32, shape.biased ? 4 : 2>>(first + place.column * stride);
            }
            f32 weight = weight_at<shape>(scores.of_qk.values[i], scale_, column.values[0]);
            if constexpr (shape.biased) {
                weight *= column.values[2];
            }
            scores.of_qk.values[i] = weight;
            scores.of_vo.values[i] = weight * (scores.of_vo.values[i] - column.values[1]);
        });
    }

    TW_DEVICE void rescale(Sums<shape>& /*sums*/) const {}

    TW_DEVICE void finish(const Sums<shape>& sums) const {
        f32 scales[Rows::lines];
        f32 ones[Rows::lines];
        TW_UNROLL
        for (int line = 0; line < Rows::lines; ++line) {
            scales[line] = scale_;
            ones[line] = 1;
        }
        rows_.template store<T>(qk, sums.of_qk, scales);
        rows_.template store<T>(vo, sums.of_vo, ones);
    }

private:
    f32 scale_;
    Rows rows_;
};

} // namespace tilework::kernel
