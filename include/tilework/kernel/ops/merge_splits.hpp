// Joins the attention of each split of the keys. That is a softmax again, over the splits' peaks.
#pragma once

#include "tilework/kernel/attention/arguments.hpp"
#include "tilework/kernel/attention/online_softmax.hpp"
#include "tilework/kernel/isa/device.hpp"
#include "tilework/kernel/ops/pass_arguments.hpp"

namespace tilework::kernel {

/// `natural` is as for the OnlineSoftmax that made the splits.
template <class T, bool natural>
TW_DEVICE void merge_splits(const MergeArguments& arguments) {
    using Run = Vector<f32, merged_run>;
    // Their loads are in flight together.
    constexpr int together = 8;
    await_previous_kernel();
    for (int index = block_index() * pass_threads + thread_index(); index < arguments.count;
         index += block_count() * pass_threads) {
        const auto [row, run] = arguments.runs.divide(index);
        const auto [of_position, position] = arguments.positions.divide(row);
        const auto [batch, head] = arguments.heads.divide(of_position);
        const int column = run * merged_run;
        OnlineSoftmax<f32, natural> softmax;
        Run sums{};
        TW_NO_UNROLL
        for (int first = 0; first < arguments.splits; first += together) {
            Vector<f32, 2> log_sums[together];
            Run means[together];
            TW_UNROLL
            for (int i = 0; i < together; ++i) {
                const int own_head = lesser(first + i, arguments.splits - 1) * arguments.heads.value() + head;
                log_sums[i] = load_global(reinterpret_cast<const Vector<f32, 2>*>(
                    arguments.partial_log_sums.row<const f32>(batch, own_head, position)));
                means[i] = load_global(reinterpret_cast<const Run*>(
                    arguments.sums.row<const f32>(batch, own_head, position) + column));
            }
            TW_UNROLL
            for (int i = 0; i < together; ++i) {
                const auto [peak, total] = log_sums[i].values;
                const f32 score = first + i < arguments.splits ? peak : -infinity<f32>();
                const f32 factor = softmax.raise(score);
                const f32 weight = softmax.weight(score, softmax.base()) * total;
                softmax.total += weight;
                TW_UNROLL
                for (int j = 0; j < merged_run; ++j) {
                    sums.values[j] = isa::multiply_add(weight, means[i].values[j], factor * sums.values[j]);
                }
            }
        }
        T* const output = arguments.output.row<T>(batch, head, position);
        TW_UNROLL
        for (int j = 0; j < merged_run; ++j) {
            if (column + j < arguments.head_size) {
                store_global(output + (column + j) * arguments.output.column_stride,
                             round_to<T>(sums.values[j] * softmax.share()));
            }
        }
        if (column == 0 && arguments.log_sums.data != nullptr) {
            store_global(arguments.log_sums.row<f32>(batch, head, position), softmax.log_sum());
        }
    }
}

} // namespace tilework::kernel
