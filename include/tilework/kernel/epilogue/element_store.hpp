// The sink that stores an epilogue's result on any target. It serves one warp and synchronises only that
// warp.
#pragma once

#include "tilework/kernel/epilogue/resources.hpp"
#include "tilework/kernel/schedule/work.hpp"
#include "tilework/kernel/tile/copy.hpp"
#include "tilework/kernel/tile/folded_rows.hpp"

namespace tilework::kernel {

/// Stores `run` elements at a time; with one, any stride and alignment will do. A tile from NVIDIA's matrix
/// instructions is first `rearranged`, so that neighbouring lanes write neighbouring runs. `View` is a
/// MatrixView, or one with a fold.
template <class T, bool rearranged = true, int run = 1, class View = MatrixView>
class ElementStore {
public:
    using Arguments = View;
    static constexpr int shared_bytes = rearranged ? store_buffer_bytes / 2 : 0;

    TW_DEVICE ElementStore(const View& output, SharedAddress shared) : output_(output), shared_(shared) {}

    template <class Real, Layout layout>
    TW_DEVICE void tile(const Tile<Real, layout>& values, Coordinate origin, const Work& work) const {
        constexpr Coordinate shape = layout.shape();
        static_assert(!rearranged || shape.row * shape.column * static_cast<int>(sizeof(T)) <= shared_bytes,
                      "make the pieces smaller");
        constexpr Layout stored = rearranged ? coalesced_layout(shape, run, wave_size) : layout;
        if constexpr (!is_same<View, MatrixView>) {
            store_folded(work, origin, convert<stored, T>(values, shared_));
        } else {
            store<run>(output_.template layer<T>(work.layer).up_to(work.end), origin,
                       convert<stored, T>(values, shared_));
        }
    }

    TW_DEVICE void end() const {}

private:
    template <Layout layout>
    TW_DEVICE void store_folded(const Work& work, Coordinate origin, const Tile<T, layout>& tile) const {
        const Coordinate first = origin + tile.coordinate(0);
        const FoldedRows<T, layout, View> rows(output_, work.layer, first);
        for_each_run<run>(tile, [&](int index, Coordinate place, const Vector<T, run>& elements) {
            if (output_.up_to(work.end).contains(first + place)) {
                store_global(reinterpret_cast<Vector<T, run>*>(rows.of_register(index)), elements);
            }
        });
    }

    const View& output_;
    SharedAddress shared_;
};

} // namespace tilework::kernel
