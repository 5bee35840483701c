// The sink that marks where a distance's product form may have cancelled, for ops/repair.hpp.
#pragma once

#include "tilework/kernel/isa/arithmetic.hpp"
#include "tilework/kernel/ops/distance_arguments.hpp"
#include "tilework/kernel/schedule/work.hpp"
#include "tilework/kernel/tile/tile.hpp"

namespace tilework::kernel {

/// It marks every cell that a doubtful piece touches. What lies outside the output may cause a mark too,
/// which costs the repair only a look.
template <class Real>
class Doubts {
public:
    using Arguments = DoubtArguments;
    static constexpr int shared_bytes = 0;

    TW_DEVICE Doubts(const Arguments& arguments, SharedAddress /*shared*/)
        : marks_(arguments.marks), floor_(static_cast<Real>(arguments.floor)) {}

    template <Layout layout>
    TW_DEVICE void tile(const Tile<Real, layout>& values, Coordinate origin, const Work& /*work*/) const {
        if (least_of(values.values) > floor_) {
            return;
        }
        constexpr Coordinate shape = layout.shape();
        const int down = lesser(divide_up(origin.row + shape.row, cell_rows), marks_.down);
        const int across = lesser(divide_up(origin.column + shape.column, wave_size), marks_.across);
        TW_NO_UNROLL
        for (int row = origin.row / cell_rows; row < down; ++row) {
            TW_NO_UNROLL
            for (int column = origin.column / wave_size; column < across; ++column) {
                store_global(marks_.data + static_cast<i64>(row) * marks_.across + column, u8{1});
            }
        }
    }

    TW_DEVICE void end() const {}

private:
    const Marks& marks_;
    Real floor_;
};

} // namespace tilework::kernel
