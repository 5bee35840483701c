// The pass after a distance's product: it computes again, directly, the entries that may have cancelled.
#pragma once

#include "tilework/kernel/metric/direct.hpp"
#include "tilework/kernel/tile/copy.hpp"

namespace tilework::kernel {

/// A bit for each row of the cell whose entry in this lane's column is in doubt.
template <Formula formula, class Real>
TW_DEVICE u32 doubtful_rows(const RepairArguments& arguments, Coordinate corner) {
    const MatrixView& distances = arguments.distances;
    const int column = lesser(corner.column + lane_index(), distances.columns - 1);
    u32 doubtful = 0;
    TW_UNROLL
    for (int i = 0; i < cell_rows; ++i) {
        const int row = lesser(corner.row + i, distances.rows - 1);
        const Real distance = load_global(distances.at<const Real>({row, column}));
        auto least = static_cast<Real>(arguments.floor);
        if constexpr (!formula.is_angular()) {
            least += static_cast<Real>(arguments.share) *
                     (load_global(static_cast<const Real*>(arguments.x_norms) + row) +
                      load_global(static_cast<const Real*>(arguments.y_norms) + column));
        }
        const bool trusted = (formula.ending == Ending::root ? distance * distance : distance) > least;
        doubtful |= !trusted && distances.contains(corner + Coordinate{i, lane_index()}) ? 1U << i : 0;
    }
    return doubtful;
}

template <Formula formula, class Real, class R>
TW_DEVICE void repair_cell(const RepairArguments& arguments, Coordinate corner, SharedAddress places) {
    // From here on, the whole cell is the quicker, since its entries share their loads.
    constexpr int most_singly = cell_rows * wave_size / 8;
    u32 doubtful = doubtful_rows<formula, Real>(arguments, corner);
    const auto [before, total] = count_across_lanes(isa::count_bits(doubtful));
    // All lanes have read the cell, and are done with the last cell's places.
    synchronize_warp();
    if (total > most_singly) {
        constexpr Layout layout = direct_layout(cell_rows, wave_size);
        TW_NO_UNROLL
        for (int column = 0; column < wave_size; column += layout.shape().column) {
            const Coordinate origin = corner + Coordinate{0, column};
            store<1>(arguments.distances, origin,
                     direct_tile<formula, Real, R, cell_rows>(arguments.rows, origin));
        }
        return;
    }
    for (int slot = before; doubtful != 0; doubtful &= doubtful - 1, ++slot) {
        store_shared(places + slot * sizeof(u16),
                     static_cast<u16>(isa::lowest_bit(doubtful) * wave_size + lane_index()));
    }
    synchronize_warp();
    TW_NO_UNROLL
    for (int first = 0; first < total; first += wave_size / row_lanes) {
        const int slot = first + lane_index() / row_lanes;
        const int place = load_shared<u16>(places + lesser(slot, total - 1) * sizeof(u16));
        const Coordinate entry = corner + Coordinate{place / wave_size, place % wave_size};
        const Real distance = direct_distance<formula, Real, R>(arguments.rows, entry.row, entry.column);
        if (slot < total && lane_index() % row_lanes == 0) {
            store_global(arguments.distances.at<Real>(entry), distance);
        }
    }
}

/// Neighbouring cells go to different warps, since marks come in clusters.
template <Formula formula, class Real, class R>
TW_DEVICE void repair(const RepairArguments& arguments) {
    constexpr int block_warps = pass_threads / wave_size;
    const Marks& marks = arguments.marks;
    const int warp = warp_index();
    const i64 warps = static_cast<i64>(block_count()) * block_warps;
    const SharedAddress places = shared_memory() + static_cast<u32>(warp * repair_shared_bytes(wave_size));
    await_previous_kernel();
    for (i64 first = block_index() * block_warps + warp; first < marks.size(); first += warps * wave_size) {
        const i64 own = first + lane_index() * warps;
        bool marked = own < marks.size() && load_global(marks.data + own) != 0;
        while (any_lane(marked)) {
            const int lane = across_lanes<wave_size - 1>(marked ? lane_index() : wave_size,
                                                         [](int x, int y) { return lesser(x, y); });
            marked = marked && lane != lane_index();
            const i64 cell = first + lane * warps;
            repair_cell<formula, Real, R>(arguments,
                                          {static_cast<int>(cell / marks.across) * cell_rows,
                                           static_cast<int>(cell % marks.across) * wave_size},
                                          places);
        }
    }
}

} // namespace tilework::kernel
