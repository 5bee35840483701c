// The schedule hands out every tile and every block of K exactly once.
#include <climits>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "backend/gpu/gemm/mainloop.hpp"
#include "tilework/kernel/schedule/stream_order.hpp"

namespace tilework::kernel {
namespace {

TEST(Divisors, AreExactUpToTheLargestInt) {
    std::vector<int> values = {1, 2, 3, 7, 641, 65535, 65536, 65537, 1 << 30, (1 << 30) + 1, INT_MAX};
    for (i64 value = 5; value < INT_MAX; value += value / 7 + 1) {
        values.push_back(static_cast<int>(value));
    }
    for (const int value : values) {
        // A multiplier that is slightly off fails first just below the last multiple.
        const int last_multiple = INT_MAX / value * value;
        for (const int dividend : {0, value - 1, value, last_multiple - 1, last_multiple, INT_MAX}) {
            const auto [quotient, remainder] = Divisor(value).divide(dividend);
            ASSERT_EQ(quotient, dividend / value) << dividend << " / " << value;
            ASSERT_EQ(remainder, dividend % value) << dividend << " % " << value;
        }
    }
}

void expect_each_block_once(Coordinate tiles, int band, int k_blocks, int splits) {
    const TileOrder order({128, 112}, tiles, band, k_blocks, splits);
    // For each tile, the next split and its first block of K.
    std::map<std::pair<int, int>, std::pair<int, int>> next;
    for (int index = 0; index < order.size(); ++index) {
        const Work work = order.at(index);
        std::pair<int, int>& expected = next[{work.origin.row, work.origin.column}];
        ASSERT_EQ(std::pair(work.layer, work.k_begin), expected);
        ASSERT_GE(work.k_end - work.k_begin, k_blocks / splits);
        expected = {work.layer + 1, work.k_end};
    }
    ASSERT_EQ(next.size(), tiles.row * tiles.column);
    for (int tile = 0; tile < tiles.row * tiles.column; ++tile) {
        ASSERT_EQ(next.at({tile % tiles.row * 128, tile / tiles.row * 112}), std::pair(splits, k_blocks));
    }
}

TEST(TileOrders, CoverEachTileAndBlockOfKOnce) {
    for (const int rows : {1, 2, 7, 12}) {
        for (int band = 1; band <= rows; ++band) {
            for (const auto& [k_blocks, splits] : {std::pair(1, 1), std::pair(5, 5), std::pair(65, 4)}) {
                expect_each_block_once({rows, 1}, band, k_blocks, splits);
                expect_each_block_once({rows, 5}, band, k_blocks, splits);
            }
        }
    }
}

TEST(TileOrders, KeepAWaveInASmallSquare) {
    const TileOrder order({1, 1}, {64, 64}, 8, 1, 1);
    for (int first = 0; first < order.size(); first += 64) {
        std::set<int> rows;
        std::set<int> columns;
        for (int index = first; index < first + 64; ++index) {
            rows.insert(order.at(index).origin.row);
            columns.insert(order.at(index).origin.column);
        }
        EXPECT_EQ(rows.size() + columns.size(), 16);
    }
}

void expect_an_even_stream(int tiles, int k_blocks, int workers) {
    const StreamOrder order(TileOrder({1, 1}, {1, tiles}, 1, k_blocks, 1), k_blocks, workers, nullptr);
    // For each shared tile, its next block of K and its next slot. A slot is one element here.
    std::map<int, std::pair<int, i64>> next;
    for (int tile = 0; tile < order.shared_tiles(); ++tile) {
        next[tile] = {0, order.first_slot(tile)};
    }
    std::set<i64> slots;
    for (int worker = 0; worker < workers; ++worker) {
        ASSERT_LE(order.start_of(worker + 1) - order.start_of(worker),
                  divide_up(order.shared_tiles() * k_blocks, workers));
        for (int block = order.start_of(worker); block < order.start_of(worker + 1);) {
            const Work work = order.part(worker, block);
            const i64 slot = work.parked + work.origin.column;
            std::pair<int, i64>& expected = next.at(work.origin.column - order.whole_tiles());
            ASSERT_EQ(std::pair(work.k_begin, slot), expected);
            ASSERT_TRUE(slots.insert(slot).second && slot < order.slots());
            expected = {work.k_end, slot + 1};
            block += work.k_end - work.k_begin;
        }
    }
    for (const auto& [tile, end] : next) {
        ASSERT_EQ(end, std::pair(k_blocks, i64{order.last_slot(tile) + 1}));
    }
}

TEST(StreamOrders, ShareTheLastWaveEvenlyAndParkEachPartApart) {
    for (const int workers : {2, 7, 132}) {
        for (const int tiles : {1, 3, 5, 131, 133, 401}) {
            for (const int k_blocks : {1, 2, 7, 64, 1000}) {
                if (tiles % workers != 0) {
                    expect_an_even_stream(tiles, k_blocks, workers);
                }
            }
        }
    }
}

TEST(Slabs, AreAsFewAsFitAndKeepAlignment) {
    using detail::gpu::max_slab_extent;
    using detail::gpu::slab_extent;
    EXPECT_EQ(slab_extent(1001), 1001);
    EXPECT_EQ(slab_extent(max_slab_extent), max_slab_extent);
    for (const std::int64_t extent : {max_slab_extent + 1, 2 * max_slab_extent, 5 * max_slab_extent - 3}) {
        EXPECT_LE(slab_extent(extent), max_slab_extent);
        EXPECT_EQ(slab_extent(extent) % 64, 0);
        EXPECT_EQ(divide_up(extent, slab_extent(extent)), divide_up(extent, max_slab_extent));
    }
}

} // namespace
} // namespace tilework::kernel
