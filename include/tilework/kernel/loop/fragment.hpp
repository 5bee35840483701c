// The fragment mainloop, for mma.sync, MFMA, WMMA, dot products and FMA: every warp copies and multiplies.
#pragma once

#include "tilework/kernel/loop/fragment_product.hpp"
#include "tilework/kernel/loop/mx_scales.hpp"
#include "tilework/kernel/loop/strided_view.hpp"
#include "tilework/kernel/schedule/walk.hpp"

namespace tilework::kernel {

/// `A` and `B` are views such as StridedView. It is used as HopperLoop is. With FMA, another pairing
/// can take the place of the product.
template <FragmentShape shape, class A, class B, Pairing pairing = Pairing::product>
class FragmentLoop {
    using Product = WarpProduct<shape, typename A::Element, typename B::Element, pairing>;

public:
    using Arguments = FragmentOperands<typename A::Operand, typename B::Operand>;
    static constexpr int threads = shape.threads();
    static constexpr int consumer_warps = shape.warp_count();
    static constexpr Layout accumulator_layout = shape.accumulator_layout();
    using Accumulator = typename Product::Accumulator;

    /// The loop's shared memory comes after the first `taken` bytes, which are the caller's.
    TW_DEVICE FragmentLoop(const Arguments& arguments, int taken)
        : arguments_(arguments), stages_(shared_memory() + static_cast<u32>(taken)), warp_(warp_index()) {}

    template <class Order, class Consume>
    TW_DEVICE void run(const Order& /*order*/, Consume consume) const {
        consume();
    }

    [[nodiscard]] TW_DEVICE int warp() const { return warp_; }

    /// Calls `body` with each piece of work of this block.
    template <class Order, class Body>
    TW_DEVICE void for_each_work(const Order& order, Body body) const {
        walk(order, block_index(), block_count(), body);
    }

    TW_DEVICE Accumulator multiply(const Work& work) const {
        Product product;
        for_each_block(work, product, [](int /*k*/, int /*done*/) {});
        return product.total();
    }

    /// Leaves the summing to a hook such as ScaledSum, which gets all that the warp has of the tile.
    template <class Hook>
    TW_DEVICE Tile<f32, accumulator_layout> multiply(const Work& work, const Hook& hook) const {
        constexpr int span = lesser(Hook::depth, shape.depth);
        constexpr int blocks = Hook::depth / span;
        static_assert(span % atom.depth() == 0, "the hook must be as deep as the atom");
        const auto fetch = [&](int k) {
            constexpr Digits warps = accumulator_layout.warps;
            return hook.template fetch<accumulator_layout.piece(Accumulator::size)>(warps.at(warp_), k);
        };
        auto factors = fetch(work.k_begin * shape.depth);
        Tile<f32, accumulator_layout> sum{};
        Product product;
        for_each_block(work, product, [&](int k, int done) {
            if (done % span == 0 && ((k + 1) % blocks == 0 || k + 1 == work.k_end)) {
                hook.add(sum.values, product.total(), factors);
                factors = fetch(k * shape.depth + done);
                product = {};
            }
        });
        return sum;
    }

private:
    using Fragments = typename Product::Fragments;
    static constexpr Atom atom = shape.atom();
    static constexpr int atoms_down = shape.atoms().row;
    static constexpr int atoms_across = shape.atoms().column;
    static constexpr int steps = shape.depth / atom.depth();
    static constexpr bool asynchronous = shape.copies_asynchronously(this_target);

    static_assert(sizeof(typename A::Element) == shape.element_bytes &&
                      sizeof(typename B::Element) == shape.element_bytes &&
                      A::stage_bytes + B::stage_bytes == shape.stage_bytes(),
                  "A and B must have the shape's types");
    static_assert(shape.lanes == wave_size, "make the shape for the target that is being compiled for");
    static_assert(steps >= 1, "a block of K must be as deep as the atom");
    static_assert(asynchronous ? shape.stages >= 2 : shape.stages == 2,
                  "copies through registers take two stages");

    /// What is on its way from global memory.
    struct Inputs {
        A a;
        B b;
        MxScales<shape, Axis::row> a_scales;
        MxScales<shape, Axis::column, B::is_gated> b_scales;
    };

    /// Adds each block's product to `product`, and calls `after_step` with the block and how much of it is
    /// done. Three things overlap: the loads of later blocks from global memory, the next step's fragments
    /// from shared memory, and this step's products.
    template <class AfterStep>
    TW_DEVICE void for_each_block(const Work& work, Product& product, AfterStep after_step) const {
        constexpr int step_depth = atom.depth();
        Inputs inputs{{arguments_.a, work.origin.row, work},
                      {arguments_.b, work.origin.column, work},
                      {arguments_.scales, work, warp_},
                      {arguments_.scales, work, warp_}};
        TW_UNROLL
        for (int stage = 0; stage < shape.stages - 1; ++stage) {
            start_loads(inputs, stage);
        }
        int stage = next_stage(inputs, shape.stages - 1);
        Fragments next = read(inputs, stage, 0);
        int k = work.k_begin;
        const auto take_step = [&](int step) {
            const Fragments current = next;
            next = read(inputs, stage, step);
            product.add(current, arguments_.exponent);
            after_step(k, step * step_depth);
        };
        TW_NO_UNROLL
        do {
            if constexpr (is_long(pairing)) {
                TW_NO_UNROLL
                for (int step = 1; step < steps; ++step) {
                    take_step(step);
                }
            } else {
                TW_UNROLL
                for (int step = 1; step < steps; ++step) {
                    take_step(step);
                }
            }
            // With this step inside, the loop would be too long for NVRTC to unroll.
            const Fragments last = next;
            stage = next_stage(inputs, stage);
            next = read(inputs, stage, 0);
            product.add(last, arguments_.exponent);
            after_step(k, shape.depth);
        } while (++k < work.k_end);
        // The blocks past the end are zeros, but they too must be out of the way of the next tile's.
        if constexpr (asynchronous) {
            wait_for_async_copies<0>();
        }
        synchronize_block();
    }

    [[nodiscard]] TW_DEVICE SharedAddress address_of(int stage) const {
        return stages_ + static_cast<u32>(stage * (A::stage_bytes + B::stage_bytes));
    }

    TW_DEVICE void start_loads(Inputs& inputs, int stage) const {
        inputs.a.start(address_of(stage));
        inputs.b.start(address_of(stage) + A::stage_bytes);
        inputs.a_scales.start();
        inputs.b_scales.start();
        if constexpr (asynchronous) {
            commit_async_copies();
        }
    }

    /// This warp has read all of `stage`. One barrier makes the next stage visible and frees this one.
    TW_DEVICE int next_stage(Inputs& inputs, int stage) const {
        const int next = stage + 1 == shape.stages ? 0 : stage + 1;
        if constexpr (asynchronous) {
            wait_for_async_copies<shape.stages - 2>();
        } else {
            // Left alone, the compiler waits for the loads early and starts the next ones late, to save
            // registers. Then few products are left to hide them.
            keep_instruction_order();
            inputs.a.land(address_of(next));
            inputs.b.land(address_of(next) + A::stage_bytes);
            inputs.a_scales.land();
            inputs.b_scales.land();
        }
        synchronize_block();
        start_loads(inputs, stage);
        keep_instruction_order();
        return next;
    }

    [[nodiscard]] TW_DEVICE Fragments read(const Inputs& inputs, int stage, int step) const {
        constexpr Digits warps = accumulator_layout.warps;
        constexpr Coordinate size{atom.rows(), atom.columns()};
        constexpr int depth = atom.depth();
        const Coordinate corner = warps.at(warp_);
        Fragments fragments;
        TW_UNROLL
        for (int i = 0; i < atoms_down; ++i) {
            fragments.a[i] =
                A::template read<atom.a>(address_of(stage), corner.row, {i * size.row, step * depth});
            fragments.a_scales[i] = inputs.a_scales.at(step, i);
        }
        TW_UNROLL
        for (int j = 0; j < atoms_across; ++j) {
            fragments.b[j] = B::template read<atom.b>(address_of(stage) + A::stage_bytes, corner.column,
                                                      {j * size.column, step * depth});
            fragments.b_scales[j] = inputs.b_scales.at(step, j);
        }
        return fragments;
    }

    const Arguments& arguments_;
    SharedAddress stages_;
    int warp_;
};

} // namespace tilework::kernel
