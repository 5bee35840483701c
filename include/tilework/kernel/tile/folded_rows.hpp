// Finds a lane's elements of a tile in a matrix whose rows are folded.
#pragma once

#include "tilework/kernel/tile/folded_view.hpp"
#include "tilework/kernel/tile/tile.hpp"

namespace tilework::kernel {

/// It unfolds each of the lane's rows once. `View` is a FoldedView or a LinedView.
template <class T, Layout layout, class View>
class FoldedRows {
public:
    /// The lane's first element is at `first`.
    TW_DEVICE FoldedRows(const View& view, int layer, Coordinate first) : view_(view) {
        constexpr Digits rows = layout.registers.along(Axis::row);
        const i64 start = layer * view.layer_stride + first.column * view.column_stride;
        TW_UNROLL
        for (int i = 0; i < rows.size(); ++i) {
            offsets_[i] = is_same<View, LinedView> && i > 0
                              ? offsets_[0] + rows.at(i).row * view.fold.strides[0]
                              : pinned(start + view.fold.offset_of(first.row + rows.at(i).row));
        }
    }

    [[nodiscard]] TW_DEVICE T* of_register(int index) const {
        constexpr Digits registers = layout.registers;
        constexpr auto row_of = places_along<layout.registers, Axis::row>();
        return static_cast<T*>(view_.data) +
               (offsets_[row_of.values[index]] + registers.at(index).column * view_.column_stride);
    }

private:
    const View& view_;
    i64 offsets_[layout.registers.along(Axis::row).size()];
};

} // namespace tilework::kernel
