// A convolution's windows as the fragment mainloop sees them.
#pragma once

#include "tilework/kernel/loop/staged_copy.hpp"
#include "tilework/kernel/tile/window.hpp"

namespace tilework::kernel {

/// With K contiguous, K runs over taps and channels, as in a forward convolution. Otherwise it runs over
/// pixels, as in a weight gradient. Each pixel's channels are contiguous, start on a vector, and end on a
/// word of a vector that can be read whole.
template <class T, FragmentShape shape, int extent, Major major, int axes,
          class Multiplied = UsualMultiplied<T, shape>>
class WindowView : public StagedCopy<T, shape, extent, major, Multiplied, int> {
    using Copy = StagedCopy<T, shape, extent, major, Multiplied, int>;

public:
    using Operand = WindowOperand;
    static constexpr bool is_gated = false;

    /// Of the tile that starts at `origin` along M or N.
    TW_DEVICE WindowView(const WindowOperand& operand, int origin, const Work& work)
        : Copy(operand.images.data), images_(operand.images), windows_(operand.windows),
          group_(static_cast<const T*>(images_.data) + work.batch * images_.group_stride),
          k_(work.k_begin * shape.depth + Copy::own_corner().column),
          k_end_(lesser(along_taps ? windows_.columns : windows_.rows, work.k_end * shape.depth)) {
        const int first = origin + Copy::own_corner().row;
        if constexpr (along_taps) {
            find_corners(first, windows_.rows);
        } else {
            find_tap(first, windows_.columns);
        }
    }

    /// Starts to load the next block of K, with zeros for padding and for what lies outside the work.
    TW_DEVICE void start(SharedAddress stage) {
        if constexpr (along_taps) {
            find_tap(k_, k_end_);
        } else {
            find_corners(k_, k_end_);
        }
        TW_UNROLL
        for (int i = 0; i < Copy::vectors; ++i) {
            Copy::start_vector(stage, i, starts_[i] + tap_offset_,
                               windows_.contains(corners_[i], tap_) ? tap_bytes_ : 0);
        }
        k_ += shape.depth;
    }

private:
    static constexpr bool along_taps = major == Major::k;
    static_assert(Copy::copy_layout.registers.along(Axis::column).size() == Copy::run,
                  "give a block enough threads that each one's vectors share a tap");

    TW_DEVICE void find_corners(int first_row, int end) {
        TW_UNROLL
        for (int i = 0; i < Copy::vectors; ++i) {
            const int row = first_row + as_stored<major>(Copy::place_of(i)).row;
            corners_[i] = windows_.corner_of(windows_.pixel_of<axes>(row));
            starts_[i] = group_ + images_.offset_of(corners_[i], images_.item_stride);
            corners_[i].along[0] = row < end ? corners_[i].along[0] : far_outside;
        }
    }

    TW_DEVICE void find_tap(int column, int end) {
        constexpr int element = sizeof(T);
        tap_ = windows_.tap_of<axes>(column < end ? column : 0);
        tap_offset_ = images_.offset_of(tap_, 1);
        tap_bytes_ =
            column < end ? lesser(greater(windows_.channels - tap_.index, 0), Copy::run) * element : 0;
    }

    const GridView& images_;
    const Windows& windows_;
    const T* group_;
    /// Of this thread's first vector in the next block.
    int k_;
    int k_end_;
    Spot<axes> corners_[Copy::vectors];
    const T* starts_[Copy::vectors];
    Spot<axes> tap_;
    i64 tap_offset_;
    int tap_bytes_;
};

} // namespace tilework::kernel
