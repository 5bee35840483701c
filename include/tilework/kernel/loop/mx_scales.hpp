// The e8m0 scales that a scaled MFMA takes with its operands. They go from global memory to the lanes'
// registers, a block of K ahead as the operands do.
#pragma once

#include "tilework/kernel/isa/device.hpp"
#include "tilework/kernel/loop/fragment_shape.hpp"
#include "tilework/kernel/schedule/work.hpp"

namespace tilework::kernel {

/// Of A's rows or B's columns. For other instructions it does nothing.
template <FragmentShape shape, Axis axis, bool gated = false>
class MxScales {
public:
    TW_DEVICE MxScales(const Scales& scales, const Work& work, int warp)
        : view_(axis == Axis::row ? scales.a : scales.b), second_half_(scales.second_half),
          batch_(work.batch), origin_(along(work.origin)), k_(work.k_begin * shape.depth), warp_(warp) {}

    /// Starts to load those of the next block of K.
    TW_DEVICE void start() {
        if constexpr (is_used) {
            TW_UNROLL
            for (int i = 0; i < steps * atoms; ++i) {
                in_flight_[i] = view_.values.data == nullptr ? e8m0{code_of_one} : load(i / atoms, i % atoms);
            }
            k_ += shape.depth;
        }
    }

    /// Makes them the ones that `at` gives.
    TW_DEVICE void land() {
        if constexpr (is_used) {
            TW_UNROLL
            for (int i = 0; i < steps * atoms; ++i) {
                landed_[i] = in_flight_[i];
            }
        }
    }

    /// This lane's for one of the warp's atoms.
    [[nodiscard]] TW_DEVICE e8m0 at(int step, int atom) const {
        return is_used ? landed_[step * atoms + atom] : e8m0{code_of_one};
    }

private:
    static TW_INLINE constexpr int along(Coordinate place) {
        return axis == Axis::row ? place.row : place.column;
    }

    static constexpr bool is_used = shape.instruction == Instruction::mfma_scaled;
    static constexpr u8 code_of_one = 127;
    static constexpr int size = shape.atom().rows();
    static constexpr int atom_depth = shape.atom().depth();
    static constexpr int steps = shape.depth / atom_depth;
    static constexpr int atoms = along(shape.atoms());

    [[nodiscard]] TW_DEVICE e8m0 load(int step, int atom) const {
        constexpr FragmentShape tile = shape;
        constexpr Digits warps = shape.accumulator_layout().warps;
        const int in_tile = along(warps.at(warp_)) + atom * size + lane_index() % size;
        const Coordinate place{origin_ + (gated ? tile.gated_column(in_tile, second_half_) : in_tile),
                               k_ + step * atom_depth + lane_index() / size * mx_depth};
        return load_global(view_.values.layer<e8m0>(batch_).template at<const e8m0>(view_.block_of(place)));
    }

    const ScaleView& view_;
    int second_half_;
    int batch_;
    int origin_;
    int k_;
    int warp_;
    e8m0 in_flight_[is_used ? steps * atoms : 1];
    e8m0 landed_[is_used ? steps * atoms : 1];
};

} // namespace tilework::kernel
