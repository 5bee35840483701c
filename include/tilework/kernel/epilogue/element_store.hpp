// The sink that stores an epilogue's result on any target. It serves one warp and synchronises only that
// warp.
#pragma once

#include "tilework/kernel/epilogue/resources.hpp"
#include "tilework/kernel/schedule/work.hpp"
#include "tilework/kernel/tile/copy.hpp"

namespace tilework::kernel {

/// Stores `run` elements at a time; with one, any stride and alignment will do. A tile from NVIDIA's matrix
/// instructions is first `rearranged`, so that neighbouring lanes write neighbouring runs.
template <class T, bool rearranged = true, int run = 1>
class ElementStore {
public:
    using Arguments = MatrixView;
    static constexpr int shared_bytes = rearranged ? store_buffer_bytes / 2 : 0;

    TW_DEVICE ElementStore(const MatrixView& output, SharedAddress shared)
        : output_(output), shared_(shared) {}

    template <class Real, Layout layout>
    TW_DEVICE void tile(const Tile<Real, layout>& values, Coordinate origin, const Work& work) const {
        constexpr Coordinate shape = layout.shape();
        static_assert(!rearranged || shape.row * shape.column * static_cast<int>(sizeof(T)) <= shared_bytes,
                      "make the pieces smaller");
        constexpr Layout stored = rearranged ? coalesced_layout(shape, run, wave_size) : layout;
        store<run>(output_.layer<T>(work.layer).up_to(work.end), origin, convert<stored, T>(values, shared_));
    }

    TW_DEVICE void end() const {}

private:
    const MatrixView& output_;
    SharedAddress shared_;
};

} // namespace tilework::kernel
