// The rings through which TMA feeds attention's warpgroups, and the thread that fills them.
#pragma once

#include "tilework/kernel/attention/places.hpp"
#include "tilework/kernel/attention/tiles.hpp"
#include "tilework/kernel/loop/stage_ring.hpp"

namespace tilework::kernel {

/// A tile in shared memory is panels of 64 columns, each with a swizzled row for every position. The two
/// streams have a ring each, because one is free a product sooner than the other. Statistics go with qk.
template <AttentionShape shape>
struct HopperRings {
    using Places = AttentionPlaces<shape>;
    static constexpr int warpgroups = shape.roles().warpgroups;

    StageRing residents{Places::barriers(), 1};
    StageRing streams[2] = {{Places::barriers() + StageRing::bytes, shape.stages},
                            {Places::barriers() + 2 * StageRing::bytes, shape.stages}};

    static TW_DEVICE SharedAddress turn(int warpgroup) {
        return Places::barriers() + static_cast<u32>(3 * StageRing::bytes + warpgroup * barrier_bytes);
    }

    /// One thread calls it, before a barrier of the block.
    TW_DEVICE void set_up() const {
        residents.initialize(0, shape.warps);
        TW_UNROLL
        for (int stage = 0; stage < shape.stages; ++stage) {
            streams[qk].initialize(stage, shape.warps);
            streams[vo].initialize(stage, shape.warps);
        }
        TW_UNROLL
        for (int warpgroup = 0; warpgroup < warpgroups; ++warpgroup) {
            initialize_barrier(turn(warpgroup), warps_per_warpgroup);
        }
        publish_barriers();
    }

    /// Loads all that the tile needs, in the order in which stages come free.
    TW_DEVICE void fill(const AttentionMaps& maps, const AttentionTile& tile) {
        // The vo of a step is wanted after the qk of the next, unless it too makes scores.
        constexpr bool lags = shape.overlaps && !shape.has_scores(vo);
        Step before = tile.first_step;
        Step step = before;
        TW_NO_UNROLL
        for (int index = 0; index < tile.steps; ++index) {
            load_stream<qk>(maps, tile, step);
            if (index == 0) {
                load_residents(maps, tile);
            }
            if (!lags || index > 0) {
                load_stream<vo>(maps, tile, lags ? before : step);
            }
            before = step;
            step = tile.after<shape>(step);
        }
        if (lags && tile.steps > 0) {
            load_stream<vo>(maps, tile, before);
        }
    }

private:
    struct Box {
        int position;
        int head;
        int batch;
        int origin;
    };

    template <int panels>
    static TW_DEVICE void load(SharedAddress to, int rows, const HeadMap& from, const Box& box,
                               SharedAddress barrier) {
        TW_UNROLL
        for (int panel = 0; panel < panels; ++panel) {
            tma_load(to + static_cast<u32>(panel * rows * swizzle_bytes), from.map,
                     {panel * panel_width, box.position, box.head & from.head_mask,
                      box.batch & from.batch_mask, box.origin},
                     barrier);
        }
    }

    /// Rows past the end of a packed sequence are the next one's. What becomes of them is never stored.
    TW_DEVICE void load_residents(const AttentionMaps& maps, const AttentionTile& tile) {
        constexpr int bytes = shape.resident_bytes(qk) + shape.resident_bytes(vo);
        const SharedAddress full = residents.full(0);
        const Box box{tile.rows.start + tile.first_row, tile.head, tile.rows.batch, 0};
        residents.wait_until_empty();
        arrive_expecting(full, bytes);
        load<shape.pitch(qk) / panel_width>(Places::template resident<qk>(), shape.rows, maps.residents[qk],
                                            box, full);
        if constexpr (shape.has_scores(vo)) {
            load<shape.pitch(vo) / panel_width>(Places::template resident<vo>(), shape.rows,
                                                maps.residents[vo], box, full);
        }
        residents.advance();
    }

    template <Side side>
    TW_DEVICE void load_stream(const AttentionMaps& maps, const AttentionTile& tile, Step step) {
        constexpr int of_statistics = side == qk ? shape.statistics_bytes() : 0;
        constexpr int bytes = shape.stream_bytes(side) + of_statistics;
        StageRing& ring = streams[side];
        const SharedAddress full = ring.full(ring.stage);
        const Box box{step.first - tile.first_seen, step.head, tile.columns.batch,
                      tile.columns.start + tile.first_seen};
        ring.wait_until_empty();
        arrive_expecting(full, bytes);
        load<shape.pitch(side) / panel_width>(Places::template stream<side>(ring.stage), shape.block,
                                              maps.streams[side], box, full);
        if constexpr (of_statistics > 0) {
            load<1>(Places::statistics(ring.stage), 0, maps.statistics, box, full);
        }
        ring.advance();
    }
};

} // namespace tilework::kernel
