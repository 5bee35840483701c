// Distances straight from their definitions, between a few rows that lie anywhere in global memory.
#pragma once

#include "tilework/kernel/epilogue/resources.hpp"
#include "tilework/kernel/metric/rows.hpp"

namespace tilework::kernel {

/// Joins the totals of a group's lanes. Each lane gets the one total, or else its own eighth of them.
template <Pairing pairing, int bit = row_lanes / 2, class Real, int count>
TW_DEVICE auto join_lanes(const Array<Real, count>& totals) {
    const auto join = [](Real x, Real y) { return join_totals<pairing>(x, y); };
    if constexpr (bit == 0) {
        return totals;
    } else if constexpr (count == 1) {
        return Array<Real, 1>{{across_lanes<2 * bit - 1>(totals.values[0], join)}};
    } else {
        const bool upper = (lane_index() & bit) != 0;
        Array<Real, count / 2> half;
        TW_UNROLL
        for (int i = 0; i < count / 2; ++i) {
            const Real first = totals.values[i];
            const Real second = totals.values[count / 2 + i];
            half.values[i] =
                join(upper ? second : first,
                     by_words(upper ? first : second, [](u32 word) { return exchange_word(word, bit); }));
        }
        return join_lanes<pairing, bit / 2>(half);
    }
}

/// The distances from the first `down` rows to each of the others, shared out as `join_lanes` does. Every
/// lane of the warp must make the call.
template <Formula formula, class Real, int down, class R, int count>
TW_DEVICE auto direct_distances(const R (&rows)[count], int k, Real p) {
    constexpr RowMap map = formula.map;
    constexpr int across = count - down;
    constexpr int own = divide_up(down * across, row_lanes);
    RowTransform<Real> transforms[count];
    find_transforms<map>(rows, k, transforms);
    Array<Real, down * across> totals{};
    [[maybe_unused]] Array<Real, down * across> products{};
    for_each_run(rows, k, [&](const auto& runs, int /*column*/) {
        TW_UNROLL
        for (int element = 0; element < R::run; ++element) {
            [[maybe_unused]] Real unscaled[count];
            Real mapped[count];
            TW_UNROLL
            for (int i = 0; i < count; ++i) {
                unscaled[i] = transforms[i].template unscaled<map>(runs[i].template at<Real>(element));
                mapped[i] = transforms[i].template apply<map>(runs[i].template at<Real>(element));
            }
            TW_UNROLL
            for (int i = 0; i < down * across; ++i) {
                const int x = i / across;
                const int y = down + i % across;
                totals.values[i] = add_pair<formula.pairing>(totals.values[i], mapped[x], mapped[y], p);
                if constexpr (formula.is_angular()) {
                    products.values[i] = isa::multiply_add(unscaled[x], unscaled[y], products.values[i]);
                }
            }
        }
    });
    Array<Real, own> distances = join_lanes<formula.pairing>(totals);
    if constexpr (formula.is_angular()) {
        const Array<Real, own> joined = join_lanes<Pairing::product>(products);
        Real scales[own] = {};
        TW_UNROLL
        for (int i = 0; i < down * across; ++i) {
            const bool is_own = down * across == 1 || i / own == lane_index() % row_lanes;
            scales[i % own] =
                is_own ? transforms[i / across].scale * transforms[down + i % across].scale : scales[i % own];
        }
        TW_UNROLL
        for (int i = 0; i < own; ++i) {
            const Real distance = angular_distance(joined.values[i] * scales[i], distances.values[i]);
            // Empty rows have no direction either.
            distances.values[i] = isa::is_nan(scales[i]) ? scales[i] : distance;
        }
    } else {
        TW_UNROLL
        for (Real& total : distances.values) {
            total = finish_total(formula.ending, total, static_cast<Real>(k), p);
        }
    }
    return distances;
}

/// Each group of lanes has a pair of its own, and all of its lanes get the result.
template <Formula formula, class Real, class R>
TW_DEVICE Real direct_distance(const RowPair& pair, i64 x, i64 y) {
    const R rows[] = {R::at(pair.x, x), R::at(pair.y, y)};
    return direct_distances<formula, Real, 1>(rows, pair.x.columns, static_cast<Real>(pair.p)).values[0];
}

/// A warp's tile of 1 or 8 rows. What lies outside the matrices holds anything.
template <Formula formula, class Real, class R, int down>
TW_DEVICE auto direct_tile(const RowPair& pair, Coordinate origin) {
    constexpr int across = direct_columns(down);
    const int first_column = origin.column + lane_index() / row_lanes * across;
    R rows[down + across];
    TW_UNROLL
    for (int i = 0; i < down + across; ++i) {
        rows[i] = i < down ? R::nearest(pair.x, origin.row + i) : R::nearest(pair.y, first_column + i - down);
    }
    const auto distances =
        direct_distances<formula, Real, down>(rows, pair.x.columns, static_cast<Real>(pair.p));
    Tile<Real, direct_layout(down, wave_size)> tile;
    TW_UNROLL
    for (int i = 0; i < tile.size; ++i) {
        tile.values[i] = distances.values[i];
    }
    return tile;
}

} // namespace tilework::kernel
