// The sink that stores an epilogue's result with TMA. It serves one warp and synchronises only that warp.
#pragma once

#include "tilework/kernel/epilogue/resources.hpp"
#include "tilework/kernel/isa/hopper.hpp"
#include "tilework/kernel/schedule/work.hpp"
#include "tilework/kernel/tile/copy.hpp"

namespace tilework::kernel {

/// Hands each piece to TMA, which clips it to the output if rows end on 16 bytes. The map's box is one piece,
/// swizzled by the piece's width, and its third axis counts the layers. TMA knows nothing of groups of rows,
/// so if the output is `grouped`, the lanes store the pieces that pass a group's end.
template <class T, int buffer_bytes = store_buffer_bytes, bool grouped = false>
class TmaStore {
public:
    using Arguments = MappedView;
    static constexpr int shared_bytes = buffer_bytes;

    TW_DEVICE TmaStore(const MappedView& output, SharedAddress shared) : output_(output), shared_(shared) {
        if (elect_lane()) {
            prefetch(output.map);
        }
    }

    template <class Real, Layout layout>
    TW_DEVICE void tile(const Tile<Real, layout>& values, Coordinate origin, const Work& work) {
        constexpr Coordinate shape = layout.shape();
        constexpr int piece_bytes = shape.row * shape.column * static_cast<int>(sizeof(T));
        const SharedTile<T, shape.column> buffer{shared_ + next_};
        next_ = (next_ + piece_bytes) % shared_bytes;
        wait_for_tma_stores<shared_bytes / piece_bytes - 1>();
        synchronize_warp();
        store(buffer, values);
        fence_for_async_proxy();
        synchronize_warp();
        if (grouped && origin.row + shape.row > work.end.row) {
            constexpr int run = vector_bytes / sizeof(T);
            store<run>(output_.view.up_to(work.end), origin,
                       load<T, coalesced_layout(shape, run, wave_size)>(buffer));
            // The wait above counts on a store for each piece.
            wait_for_tma_stores<0>();
        } else if (elect_lane()) {
            tma_store(output_.map, origin.column, origin.row, work.layer, buffer.start);
        }
    }

    /// The block's shared memory must outlive the stores.
    TW_DEVICE void end() const { wait_for_tma_stores<0>(); }

private:
    const MappedView& output_;
    SharedAddress shared_;
    u32 next_ = 0;
};

} // namespace tilework::kernel
