// The pass before a distance's product: it measures the rows of both operands, and copies those that the
// metric maps.
#pragma once

#include "tilework/kernel/metric/rows.hpp"

namespace tilework::kernel {

template <RowMap map, class Real, class R>
TW_DEVICE void copy_row(const R (&row)[1], const RowTransform<Real>& transform, int k, Real* to,
                        int columns) {
    constexpr int run = lesser<int>(R::run, vector_bytes / sizeof(Real));
    for_each_run(row, k, [&](const auto& runs, int column) {
        TW_UNROLL
        for (int first = 0; first < R::run; first += run) {
            Vector<Real, run> mapped;
            TW_UNROLL
            for (int i = 0; i < run; ++i) {
                mapped.values[i] = transform.template apply<map>(runs[0].template at<Real>(first + i));
            }
            store_global(reinterpret_cast<Vector<Real, run>*>(to + column + first), mapped);
        }
    });
    if (const int column = k + lane_index() % row_lanes; column < columns) {
        store_global(to + column, Real{0});
    }
}

/// A scale that becomes the row's measure is not applied to its copy as well.
template <RowMap map, class Real, class R, bool copies>
TW_DEVICE void prepare_row(const RowJob& job, int index, Real factor) {
    const int k = job.rows.columns;
    const R row[] = {R::nearest(job.rows, index)};
    RowTransform<Real> transform[1];
    find_transforms<map>(row, k, transform);
    if (job.measures != nullptr) {
        f64 measure[] = {transform[0].scale};
        if constexpr (map == RowMap::none) {
            sum_rows<Real>(row, k, measure, [](int /*row*/, Real x) { return x * x; });
        }
        if (index < job.rows.rows && lane_index() % row_lanes == 0) {
            store_global(static_cast<Real*>(job.measures) + index, static_cast<Real>(measure[0]) * factor);
        }
    }
    if constexpr (copies) {
        if (index < job.rows.rows) {
            transform[0].scale = job.measures == nullptr ? transform[0].scale : 1;
            copy_row<map>(row, transform[0], k, job.copy.at<Real>({index, 0}), job.copy.columns);
        }
    }
}

template <RowMap map, class Real, class R, bool copies>
TW_DEVICE void prepare_rows(const RowArguments& arguments) {
    constexpr int rows_of_warp = wave_size / row_lanes;
    constexpr int warps = pass_threads / wave_size;
    const int x_turns = divide_up(arguments.x.rows.rows, rows_of_warp);
    const int turns = x_turns + divide_up(arguments.y.rows.rows, rows_of_warp);
    const int first_turn = block_index() * warps + warp_index();
    await_previous_kernel();
    for (int turn = first_turn; turn < turns; turn += block_count() * warps) {
        prepare_row<map, Real, R, copies>(turn < x_turns ? arguments.x : arguments.y,
                                          (turn < x_turns ? turn : turn - x_turns) * rows_of_warp +
                                              lane_index() / row_lanes,
                                          static_cast<Real>(arguments.factor));
    }
    using Zeros = Vector<u32, vector_bytes / sizeof(u32)>;
    for (i64 index = block_index() * pass_threads + thread_index();
         index * vector_bytes < arguments.marks.size();
         index += static_cast<i64>(block_count()) * pass_threads) {
        store_global(reinterpret_cast<Zeros*>(arguments.marks.data) + index, Zeros{});
    }
}

} // namespace tilework::kernel
