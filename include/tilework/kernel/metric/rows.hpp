// Rows in global memory, each read by a group of lanes, and what a metric's RowMap makes of them.
#pragma once

#include "tilework/kernel/metric/terms.hpp"
#include "tilework/kernel/ops/distance_arguments.hpp"
#include "tilework/kernel/tile/packed.hpp"
#include "tilework/kernel/tile/tile.hpp"

namespace tilework::kernel {

/// Is read `length` elements at a time. With one, any stride will do; otherwise the row is contiguous, and
/// starts and ends on whole runs.
template <class T, int length>
struct Row {
    using Element = T;
    static constexpr int run = length;

    struct Run {
        Choose<run == 1, T, Packed<T, run>> bits;

        template <class Real>
        [[nodiscard]] TW_DEVICE Real at(int index) const {
            if constexpr (run == 1) {
                return cast<Real>(bits);
            } else {
                return cast<Real>(element_of<T>(bits, index));
            }
        }
    };

    const T* data;
    i64 stride;

    static TW_DEVICE Row at(const MatrixView& matrix, i64 index) {
        return {static_cast<const T*>(matrix.data) + index * matrix.row_stride,
                run == 1 ? matrix.column_stride : 1};
    }

    /// The last row stands in for those past it, so that all lanes can go on together.
    static TW_DEVICE Row nearest(const MatrixView& matrix, int index) {
        return at(matrix, lesser(index, matrix.rows - 1));
    }

    [[nodiscard]] TW_DEVICE Run load(int column) const {
        return {load_global(reinterpret_cast<const decltype(Run::bits)*>(data + column * stride))};
    }
};

/// Calls `body` with this lane's runs of the rows, a column at a time, and with that column.
template <class R, int count, class Body>
TW_DEVICE void for_each_run(const R (&rows)[count], int k, Body body) {
    constexpr int loads_in_flight = 8;
    constexpr int together = greater(loads_in_flight / count, 1);
    constexpr int step = row_lanes * R::run;
    TW_NO_UNROLL
    for (int first = lane_index() % row_lanes * R::run; first < k; first += together * step) {
        typename R::Run runs[together][count] = {};
        TW_UNROLL
        for (int i = 0; i < together * count; ++i) {
            if (const int column = first + i / count * step; column < k) {
                runs[i / count][i % count] = rows[i % count].load(column);
            }
        }
        TW_UNROLL
        for (int i = 0; i < together; ++i) {
            if (first + i * step < k) {
                body(runs[i], first + i * step);
            }
        }
    }
}

/// For each row, the sum of `term(row's number, element)`. A run is summed as Real and the runs in f64, so
/// the error does not grow with `k`.
template <class Real, class R, int count, class Term>
TW_DEVICE void sum_rows(const R (&rows)[count], int k, f64 (&sums)[count], Term term) {
    TW_UNROLL
    for (f64& sum : sums) {
        sum = 0;
    }
    for_each_run(rows, k, [&](const auto& runs, int /*column*/) {
        TW_UNROLL
        for (int i = 0; i < count; ++i) {
            Real of_run = 0;
            TW_UNROLL
            for (int j = 0; j < R::run; ++j) {
                of_run += term(i, runs[i].template at<Real>(j));
            }
            sums[i] += of_run;
        }
    });
    TW_UNROLL
    for (f64& sum : sums) {
        sum = across_lanes<row_lanes - 1>(sum, [](f64 x, f64 y) { return x + y; });
    }
}

/// What scales a row to length 1. It is NaN, not a wrong number, if squares may have left Real's range.
template <class Real>
TW_DEVICE Real unit_scale(Real squared_norm) {
    constexpr auto least = static_cast<Real>(is_same<Real, f32> ? 1e-32 : 1e-290);
    const bool in_range = squared_norm >= least && squared_norm < infinity<Real>();
    return 1 / kernel::sqrt(in_range ? squared_norm : Real{-1});
}

template <RowMap map, class Real, class R, int count>
TW_DEVICE void find_transforms(const R (&rows)[count], int k, RowTransform<Real> (&transforms)[count]) {
    [[maybe_unused]] f64 sums[count];
    if constexpr (map == RowMap::centred_unit || map == RowMap::unit_sum) {
        sum_rows<f64>(rows, k, sums, [](int /*row*/, f64 x) { return x; });
        TW_UNROLL
        for (int i = 0; i < count; ++i) {
            const f64 mean = sums[i] / k;
            const auto rounded = static_cast<Real>(mean);
            transforms[i] = {rounded, static_cast<Real>(mean - rounded), static_cast<Real>(1 / sums[i])};
        }
    }
    if constexpr (map == RowMap::centred_unit && is_same<typename R::Element, f64>) {
        // No wider type has held the sum, so what its rounding lost takes another pass.
        sum_rows<f64>(rows, k, sums, [&](int row, f64 x) { return x - transforms[row].mean; });
        TW_UNROLL
        for (int i = 0; i < count; ++i) {
            transforms[i].rest_of_mean = sums[i] / k;
        }
    }
    if constexpr (map == RowMap::centred_unit || map == RowMap::unit) {
        sum_rows<Real>(rows, k, sums, [&](int row, Real x) {
            const Real centred = transforms[row].template unscaled<map>(x);
            return centred * centred;
        });
        TW_UNROLL
        for (int i = 0; i < count; ++i) {
            transforms[i].scale = unit_scale(static_cast<Real>(sums[i]));
        }
    }
}

} // namespace tilework::kernel
