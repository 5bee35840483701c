// The GEMM kernel.
#pragma once

#include "tilework/kernel/schedule/stream_order.hpp"
#include "tilework/kernel/tile/copy.hpp"

namespace tilework::kernel {

/// Leaves a warp's sums for the kernel that finishes stream-K's shared tiles.
template <class T, Layout layout>
TW_DEVICE void park(const Tile<T, layout>& sums, const StreamOrder& order, const Work& work, int warp) {
    constexpr Digits warps = layout.warps;
    const MatrixView slot{static_cast<T*>(order.parking()) + work.parked, order.tiles().tile().column, 1,
                          unbounded, unbounded};
    store<layout.run_length()>(slot, work.origin + warps.at(warp), sums);
}

/// D = epilogue(A × B), for any mainloop and any order of tiles. `Finish` is an Epilogue, made in each
/// consumer warp from `epilogue_arguments`. `Hook`, if there is one, is a ScaledSum.
template <class Loop, class Finish, class Hook = void, class Order, class... EpilogueArguments>
TW_DEVICE void gemm(const typename Loop::Arguments& operands, const Order& order,
                    const EpilogueArguments&... epilogue_arguments) {
    Loop loop(operands, Finish::shared_bytes);
    const auto multiply = [&](const Work& work) {
        if constexpr (is_same<Hook, void>) {
            return loop.multiply(work);
        } else {
            return loop.multiply(work, Hook(operands.scales, work));
        }
    };
    loop.run(order, [&] {
        Finish finish(epilogue_arguments..., loop.warp());
        loop.for_each_work(order, [&](const Work& work) {
            if (!work.is_part) {
                finish.begin(work);
            }
            const auto sums = multiply(work);
            if (!work.is_part) {
                finish.tile(sums, work);
            } else if constexpr (is_same<Order, StreamOrder>) {
                park(sums, order, work, loop.warp());
            }
        });
        finish.end();
    });
}

} // namespace tilework::kernel
