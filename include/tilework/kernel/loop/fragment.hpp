// The fragment mainloop, for mma.sync, MFMA, WMMA, dot2 and FMA: every warp both copies and multiplies.
#pragma once

#include "tilework/kernel/loop/strided_view.hpp"
#include "tilework/kernel/schedule/walk.hpp"

namespace tilework::kernel {

/// `A` and `B` are views such as StridedView. It is used as HopperLoop is.
template <FragmentShape shape, class A, class B>
class FragmentLoop {
public:
    using Arguments = FragmentArguments;
    static constexpr int threads = shape.threads();
    static constexpr int consumer_warps = shape.warp_count();
    static constexpr Layout accumulator_layout = shape.accumulator_layout();
    using Accumulator = Tile<f32, accumulator_layout>;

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
        Accumulator sum{};
        for_each_block(work, sum, [](int /*k*/, int /*done*/) {});
        return sum;
    }

    /// Leaves the summing to a hook such as ScaledSum, which gets all that the warp has of the tile.
    template <class Hook>
    TW_DEVICE Tile<f32, accumulator_layout> multiply(const Work& work, const Hook& hook) const {
        constexpr int span = lesser(Hook::depth, shape.depth);
        static_assert(span % atom.depth() == 0, "the hook must be as deep as the atom");
        const auto fetch = [&](int k) {
            constexpr Digits warps = accumulator_layout.warps;
            return hook.template fetch<accumulator_layout.piece(Accumulator::size)>(warps.at(warp_), k);
        };
        auto factors = fetch(work.k_begin * shape.depth);
        Tile<f32, accumulator_layout> sum{};
        Accumulator product{};
        for_each_block(work, product, [&](int k, int done) {
            if (done % span == 0) {
                hook.add(sum.values, product, factors);
                factors = fetch(k * shape.depth + done);
                product = {};
            }
        });
        return sum;
    }

private:
    using T = typename A::Element;
    static constexpr Atom atom = shape.atom();
    static constexpr int atoms_down = shape.atoms().row;
    static constexpr int atoms_across = shape.atoms().column;
    static constexpr int steps = shape.depth / atom.depth();
    static constexpr bool asynchronous = this_target.has_async_copy();

    static_assert(is_same<T, typename B::Element> && sizeof(T) == shape.element_bytes,
                  "A and B must have the shape's type");
    static_assert(shape.lanes == wave_size, "make the shape for the target that is being compiled for");
    static_assert(steps >= 2, "a block of K needs two steps, so that one's fragments load during the other");
    static_assert(asynchronous ? shape.stages >= 2 : shape.stages == 2,
                  "copies through registers take two stages");

    /// A warp's operands for one step along K.
    struct Fragments {
        Fragment<T, atom.a> a[atoms_down];
        Fragment<T, atom.b> b[atoms_across];
    };

    /// Adds each block's product to `sum`, and calls `after_step` with the block and how much of it is done.
    /// Three things overlap: the loads of later blocks from global memory, the next step's fragments from
    /// shared memory, and this step's products.
    template <class AfterStep>
    TW_DEVICE void for_each_block(const Work& work, Accumulator& sum, AfterStep after_step) const {
        A a(arguments_.a, work.origin.row, work);
        B b(arguments_.b, work.origin.column, work);
        TW_UNROLL
        for (int stage = 0; stage < shape.stages - 1; ++stage) {
            start_loads(a, b, stage);
        }
        int stage = next_stage(a, b, shape.stages - 1);
        Fragments next = read(stage, 0);
        int k = work.k_begin;
        TW_NO_UNROLL
        do {
            TW_UNROLL
            for (int step = 1; step <= steps; ++step) {
                const Fragments current = next;
                if (step == steps) {
                    stage = next_stage(a, b, stage);
                }
                next = read(stage, step % steps);
                multiply_step(sum, current);
                after_step(k, step * atom.depth());
            }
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

    TW_DEVICE void start_loads(A& a, B& b, int stage) const {
        a.start(address_of(stage));
        b.start(address_of(stage) + A::stage_bytes);
        if constexpr (asynchronous) {
            commit_async_copies();
        }
    }

    /// This warp has read all of `stage`. One barrier makes the next stage visible and frees this one.
    TW_DEVICE int next_stage(A& a, B& b, int stage) const {
        const int next = stage + 1 == shape.stages ? 0 : stage + 1;
        if constexpr (asynchronous) {
            wait_for_async_copies<shape.stages - 2>();
        } else {
            // Left alone, the compiler waits for the loads early and starts the next ones late, to save
            // registers. Then few products are left to hide them.
            keep_instruction_order();
            a.land(address_of(next));
            b.land(address_of(next) + A::stage_bytes);
        }
        synchronize_block();
        start_loads(a, b, stage);
        keep_instruction_order();
        return next;
    }

    [[nodiscard]] TW_DEVICE Fragments read(int stage, int step) const {
        constexpr Digits warps = accumulator_layout.warps;
        constexpr Coordinate size{atom.rows(), atom.columns()};
        constexpr int depth = atom.depth();
        const Coordinate corner = warps.at(warp_);
        Fragments fragments;
        TW_UNROLL
        for (int i = 0; i < atoms_down; ++i) {
            fragments.a[i] =
                A::template read<atom.a>(address_of(stage), corner.row, {i * size.row, step * depth});
        }
        TW_UNROLL
        for (int j = 0; j < atoms_across; ++j) {
            fragments.b[j] = B::template read<atom.b>(address_of(stage) + A::stage_bytes, corner.column,
                                                      {j * size.column, step * depth});
        }
        return fragments;
    }

    static TW_DEVICE void multiply_step(Accumulator& sum, const Fragments& fragments) {
        constexpr int atom_registers = atom.c.registers.size();
        TW_UNROLL
        for (int i = 0; i < atoms_down * atoms_across; ++i) {
            multiply_atom<atom, T>(&sum.values[i * atom_registers], fragments.a[i / atoms_across],
                                   fragments.b[i % atoms_across]);
        }
    }

    const Arguments& arguments_;
    SharedAddress stages_;
    int warp_;
};

} // namespace tilework::kernel
