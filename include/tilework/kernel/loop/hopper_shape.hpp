// What the host and the Hopper mainloop must agree on: its shape, its shared memory and its arguments.
#pragma once

#include "tilework/kernel/isa/tensor_map.hpp"
#include "tilework/kernel/targets.hpp"
#include "tilework/kernel/tile/matrix_layouts.hpp"
#include "tilework/kernel/tile/window.hpp"

namespace tilework::kernel {

/// Where M or N is contiguous, a stage is panels that are one swizzled row of 16-bit elements wide.
inline constexpr int panel_width = swizzle_bytes / 2;

/// The shared memory of one stage of an operand with `extent` rows of A or columns of B.
TW_INLINE constexpr int operand_stage_bytes(int extent, Major major, int depth_bytes = swizzle_bytes) {
    return (major == Major::k ? extent : round_up(extent, panel_width)) * depth_bytes;
}

/// A block has one producer and `teams` of `warpgroups` consumers. A team's warpgroups share a tile by rows.
/// Two teams take alternate tiles, so that one multiplies while the other runs its epilogue.
struct HopperShape {
    int rows;
    int columns;
    int warpgroups;
    int teams;
    /// Warpgroups that gather the operands in the producer's place, and take the blocks of K in turn.
    int gatherers = 0;

    [[nodiscard]] TW_INLINE constexpr int consumer_warps() const {
        return teams * warpgroups * warps_per_warpgroup;
    }

    /// Several consumer warpgroups need the registers that the producer gives up, and only a whole warpgroup
    /// can do that.
    [[nodiscard]] TW_INLINE constexpr bool trades_registers() const {
        return teams * warpgroups > 1 && gatherers == 0;
    }

    [[nodiscard]] TW_INLINE constexpr int warps() const {
        return consumer_warps() +
               (trades_registers() ? warps_per_warpgroup : greater(gatherers * warps_per_warpgroup, 1));
    }

    [[nodiscard]] TW_INLINE constexpr int producer_registers() const {
        return teams * warpgroups == 2 ? 40 : 32;
    }

    /// Each quarter of a multiprocessor has 512 registers a lane, for one warp of every warpgroup. A block
    /// starts with an equal share for each, rounded down to a multiple of 8, and can only trade those.
    [[nodiscard]] TW_INLINE constexpr int consumer_registers() const {
        constexpr int most = 248;
        const int consumers = teams * warpgroups;
        if (gatherers > 0) {
            return 512 / (consumers + gatherers) / 8 * 8;
        }
        const int of_block = 512 / (consumers + 1) / 8 * 8 * (consumers + 1);
        return lesser((of_block - producer_registers()) / consumers / 8 * 8, most);
    }

    [[nodiscard]] TW_INLINE constexpr int accumulator_registers() const {
        return accumulator_layout().registers.size();
    }

    [[nodiscard]] TW_INLINE constexpr Layout accumulator_layout() const {
        return wgmma_accumulator_layout(rows / warpgroups, columns, warpgroups);
    }
};

inline constexpr int max_stages = 24;
inline constexpr int barrier_bytes = 8;

/// The mainloop's barriers follow the `taken` bytes of the epilogue: two for each stage and one for each
/// team. The stages follow from here.
TW_INLINE constexpr int first_stage_offset(int taken) {
    return round_up(taken + (2 * max_stages + 2) * barrier_bytes, swizzle_period);
}

/// TMA takes several times longer to fill a row outside the tensor with zeros than to load one. So rows of A
/// and columns of B past the edge are not loaded at all: what wgmma makes of them is never stored.
struct TmaOperand {
    TensorMap map;
    /// With K contiguous, its box has the rows that are left after the last whole box.
    TensorMap edge_map;
    /// The box's extent along the axis that is not contiguous. Blocks that share a tile load a box each.
    int box_rows;
    int edge_rows;
    /// M or N.
    int extent;
    /// 0 if the whole batch shares the matrix, or else all ones.
    int batch_mask;
    /// It is too large to stay in L2, and one cluster reads each part.
    bool is_read_once = false;
};

struct TmaWindows {
    /// In im2col mode. Its channels are those of all groups.
    TensorMap map;
    Windows windows;
    /// The pixels in a box. Blocks that share a tile load a box each.
    int box_rows;
    /// From the first channel of one group to that of the next.
    int group_channels;
};

/// What the two views are made from.
template <class A, class B>
struct HopperOperands {
    A a;
    B b;
    /// The cluster's blocks along M and N, 1 or 2 of each.
    Coordinate cluster;
    int stages;
    Scales scales = {};
};

using HopperArguments = HopperOperands<TmaOperand, TmaOperand>;

} // namespace tilework::kernel
