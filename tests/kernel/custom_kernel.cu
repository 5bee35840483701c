// A kernel that the library lacks, composed from its headers: each block of K has its own scale, and a sink
// with state keeps each lane's largest result instead of storing any.
#include "tilework/kernel/epilogue/epilogue.hpp"
#include "tilework/kernel/epilogue/functions.hpp"
#include "tilework/kernel/loop/hopper.hpp"

namespace tilework::kernel {

struct Negate {
    TW_DEVICE f32 operator()(f32 acc) const { return -acc; }
};

struct ScaleEachBlock {
    static constexpr int depth = 64;
    const f32* scales;
    int count;

    template <Layout part>
    [[nodiscard]] TW_DEVICE f32 fetch(Coordinate /*corner*/, int k) const {
        return k / depth < count ? load_global(scales + k / depth) : 0;
    }

    template <Layout part>
    static TW_DEVICE void add(f32* sum, const Tile<f32, part>& product, f32 scale) {
        TW_UNROLL
        for (int i = 0; i < product.size; ++i) {
            sum[i] += scale * product.values[i];
        }
    }
};

class LargestSink {
public:
    struct Arguments {
        f32* per_thread;
        Coordinate extents;
    };
    static constexpr int shared_bytes = 0;

    TW_DEVICE LargestSink(const Arguments& arguments, SharedAddress /*shared*/) : arguments_(arguments) {}

    template <Layout layout>
    TW_DEVICE void tile(const Tile<f32, layout>& values, Coordinate origin, const Work& /*work*/) {
        TW_UNROLL
        for (int i = 0; i < values.size; ++i) {
            const Coordinate place = origin + values.coordinate(i);
            if (place.row < arguments_.extents.row && place.column < arguments_.extents.column) {
                largest_ = kernel::max(largest_, values.values[i]);
            }
        }
    }

    TW_DEVICE void end() const { store_global(arguments_.per_thread + thread_index(), largest_); }

private:
    const Arguments& arguments_;
    f32 largest_ = -1e30F;
};

using Loop = HopperLoop<HopperShape{.rows = 64, .columns = 96, .warpgroups = 1, .teams = 2},
                        TmaView<f16, 64, Major::k>, TmaView<f16, 96, Major::k>>;
using Finish =
    Epilogue<EpilogueShape{Loop::accumulator_layout, Loop::consumer_warps, 16, true}, Negate, LargestSink>;

extern "C" TW_KERNEL(Loop::threads) largest_scaled_product(TW_ARGUMENT Loop::Arguments operands, TW_ARGUMENT TileOrder order,
                                      const f32* scales, TW_ARGUMENT LargestSink::Arguments output) {
    Loop loop(operands, Finish::shared_bytes);
    loop.run(order, [&] {
        const Negate negate;
        const Finish::Views no_operands{};
        Finish finish(negate, no_operands, output, loop.warp());
        loop.for_each_work(order, [&](const Work& work) {
            finish.tile(loop.multiply(work, ScaleEachBlock{scales, work.k_end}), work);
        });
        finish.end();
    });
}

} // namespace tilework::kernel
