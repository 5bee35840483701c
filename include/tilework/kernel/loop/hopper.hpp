// The Hopper mainloop: one thread loads stages with TMA while warpgroups multiply them with wgmma.
#pragma once

#include "tilework/kernel/loop/stage_ring.hpp"
#include "tilework/kernel/loop/tma_view.hpp"
#include "tilework/kernel/loop/widened_rows.hpp"
#include "tilework/kernel/schedule/walk.hpp"
#include "tilework/kernel/tile/tile.hpp"

namespace tilework::kernel {

/// `A` and `B` are views such as TmaView. If A's type is narrower than B's, it is widened to that on its way
/// to wgmma. The schedule's tiles are those of a whole cluster.
template <HopperShape shape, class A, class B>
class HopperLoop {
public:
    using Arguments = HopperOperands<typename A::Operand, typename B::Operand>;
    static constexpr int threads = shape.warps() * warp_size;
    static constexpr int consumer_warps = shape.consumer_warps();
    static constexpr Layout accumulator_layout = shape.accumulator_layout();
    using Product = SumOf<typename B::Element>;

    /// The loop's shared memory comes after the first `taken` bytes, which are the caller's.
    TW_DEVICE HopperLoop(const Arguments& arguments, int taken)
        : arguments_(arguments), ring_{shared_memory() + static_cast<u32>(taken), arguments.stages},
          stages_(shared_memory() + static_cast<u32>(first_stage_offset(taken))),
          cluster_blocks_(arguments.cluster.row * arguments.cluster.column),
          place_{rank_in_cluster() & (arguments.cluster.row - 1),
                 rank_in_cluster() >> (arguments.cluster.row - 1)},
          warp_(warp_index()) {}

    /// Splits the block into its roles. Consumer warps call `consume`, which may use the functions below.
    template <class Order, class Consume>
    TW_DEVICE void run(const Order& order, Consume consume) {
        set_up();
        if (warp_ >= consumer_warps) {
            if constexpr (shape.trades_registers()) {
                shrink_registers_to<shape.producer_registers()>();
            }
            if constexpr (shape.gatherers > 0) {
                gather(order);
            } else if (warp_ == consumer_warps && elect_lane()) {
                produce(order);
            }
        } else {
            if constexpr (shape.trades_registers()) {
                grow_registers_to<shape.consumer_registers()>();
            }
            consume();
        }
    }

    /// Among the block's consumer warps.
    [[nodiscard]] TW_DEVICE int warp() const { return warp_; }

    /// Calls `body` with each piece of work of this warp's team. It must call `multiply` once.
    template <class Order, class Body>
    TW_DEVICE void for_each_work(const Order& order, Body body) {
        int team = 0;
        walk(order, [&](const Work& work) {
            if (shape.teams == 1 || team == warp_ / team_warps) {
                body(work);
            } else {
                ring_.skip(work.k_end - work.k_begin);
            }
            team ^= 1;
        });
    }

    TW_DEVICE Tile<Product, accumulator_layout> multiply(const Work& work) {
        static_assert(!widens, "a widened operand needs a hook, whose waits free its registers");
        Tile<Product, accumulator_layout> sum;
        reserve_for_wgmma(sum.values);
        int in_use = 0;
        for_each_stage(work, [&](int k) {
            start_products<slabs, depth>(sum.values, 0, 0, k > work.k_begin);
            // One stage's products stay in flight, so the tensor cores never drain.
            wgmma_wait<1>();
            if (k > work.k_begin) {
                release(in_use);
            }
            in_use = ring_.stage;
        });
        wgmma_wait<0>();
        hold_until_here(sum.values);
        release(in_use);
        return sum;
    }

    /// Leaves the summing to a hook such as ScaledSum, which gets 64 rows of a warpgroup at a time. Their
    /// product needs registers of its own, and the tensor cores need another warpgroup to work for meanwhile.
    template <class Hook>
    TW_DEVICE Tile<f32, accumulator_layout> multiply(const Work& work, const Hook& hook) {
        constexpr int step = lesser(Hook::depth, depth);
        constexpr int parts = depth / step * slabs;
        constexpr Layout slab = accumulator_layout.piece(slab_registers);
        const auto fetch = [&](int block, int part) {
            constexpr Layout layout = accumulator_layout;
            return hook.template fetch<slab>(layout.at(part % slabs * slab_registers, 0, warp_),
                                             block * depth + part / slabs * step);
        };
        // Each factor is fetched a stage ahead of its use.
        decltype(fetch(0, 0)) factors[parts];
        TW_UNROLL
        for (int part = 0; part < parts; ++part) {
            factors[part] = fetch(work.k_begin, part);
        }
        Tile<f32, accumulator_layout> sum{};
        for_each_stage(work, [&](int k) {
            TW_UNROLL
            for (int part = 0; part < parts; ++part) {
                Tile<Product, slab> product;
                reserve_for_wgmma(product.values);
                start_products<1, step>(product.values, part % slabs, part / slabs * step, false);
                // Between the wait and the next wgmma, every instruction may leave the tensor cores idle.
                const auto current = factors[part];
                constexpr bool has_room = sizeof(current) <= vector_bytes;
                if constexpr (has_room) {
                    factors[part] = fetch(k + 1, part);
                }
                wgmma_wait<0>();
                hold_until_here(product.values);
                if (part == parts - 1) {
                    release(ring_.stage);
                }
                hook.add(&sum.values[part % slabs * slab_registers], product, current);
                if constexpr (!has_room) {
                    factors[part] = fetch(k + 1, part);
                }
            }
        });
        return sum;
    }

private:
    using T = typename B::Element;
    static constexpr bool widens = bits_of<typename A::Element> < bits_of<T>;
    static constexpr int depth = B::depth;
    static constexpr int team_warps = shape.warpgroups * warps_per_warpgroup;
    static constexpr int warpgroup_rows = shape.rows / shape.warpgroups;
    /// A warpgroup's tile is this many wgmma high.
    static constexpr int slabs = warpgroup_rows / wgmma_rows;
    static constexpr int slab_registers = shape.columns / 2;
    static constexpr int stage_bytes = A::stage_bytes + B::stage_bytes;

    static_assert(warpgroup_rows % wgmma_rows == 0, "give each warpgroup a multiple of 64 rows");
    static_assert(shape.teams == 1 || shape.teams == 2, "use one team or two");
    static_assert(A::depth == depth, "give both views one depth");

    TW_DEVICE void set_up() const {
        if constexpr (shape.gatherers == 0) {
            if (warp_ == consumer_warps && elect_lane()) {
                A::prefetch_maps(arguments_.a);
                B::prefetch_maps(arguments_.b);
            }
        }
        // A warp sets up one barrier at a time, so the warps share the job.
        if (warp_ < consumer_warps && elect_lane()) {
            TW_NO_UNROLL
            for (int stage = warp_; stage < ring_.stages; stage += consumer_warps) {
                // A block's loads also land in its neighbours, so a stage is empty only once it is empty in
                // all.
                ring_.initialize(stage, team_warps * cluster_blocks_,
                                 shape.gatherers > 0 ? warps_per_warpgroup : 1);
            }
            if (shape.teams == 2 && warp_ < shape.teams) {
                initialize_barrier(turn(warp_), team_warps);
            }
            publish_barriers();
        }
        synchronize_block();
        if (cluster_blocks_ > 1) {
            synchronize_cluster();
        }
    }

    /// Calls `body` with this block's part of each of its cluster's tiles.
    template <class Order, class Body>
    TW_DEVICE void walk(const Order& order, Body body) const {
        const Coordinate offset{place_.row * A::reach, place_.column * B::reach};
        // Clusters have 1, 2 or 4 blocks, so half their size is its logarithm.
        const int shift = cluster_blocks_ / 2;
        kernel::walk(order, block_index() >> shift, block_count() >> shift, [&](Work work) {
            work.origin = work.origin + offset;
            body(work);
        });
    }

    template <class Order>
    TW_DEVICE void produce(const Order& order) {
        // Ranks run down the cluster's columns. The blocks of a row share A, and those of a column B.
        const Coordinate cluster = arguments_.cluster;
        const Share of_a{place_.column,
                         static_cast<u16>(cluster.column == 1 ? 0 : (1 | 1 << cluster.row) << place_.row)};
        const Share of_b{place_.row, static_cast<u16>(cluster.row == 1 ? 0 : 0b11 << 2 * place_.column)};
        walk(order, [&](const Work& work) {
            const A a(arguments_.a, work.origin.row, work, of_a);
            const B b(arguments_.b, work.origin.column, work, of_b);
            TW_NO_UNROLL
            for (int k = work.k_begin; k < work.k_end; ++k) {
                const SharedAddress stage = stages_ + static_cast<u32>(ring_.stage * stage_bytes);
                const SharedAddress full = ring_.full(ring_.stage);
                ring_.wait_until_empty();
                arrive_expecting(full, a.bytes() + b.bytes());
                a.load(stage, full, k);
                b.load(stage + A::stage_bytes, full, k);
                ring_.advance();
            }
        });
        // The block must outlive its neighbours' last arrivals at its barriers.
        TW_NO_UNROLL
        for (int i = 0; cluster_blocks_ > 1 && i < ring_.stages; ++i) {
            ring_.wait_until_empty();
            ring_.advance();
        }
    }

    /// With as many stages as gatherers, none can get two laps ahead of the consumers.
    template <class Order>
    TW_DEVICE void gather(const Order& order) {
        const int warp = warp_ % warps_per_warpgroup;
        int ahead = (warp_ - consumer_warps) / warps_per_warpgroup;
        walk(order, [&](const Work& work) {
            TW_NO_UNROLL
            for (int k = work.k_begin; k < work.k_end; ++k) {
                if (--ahead < 0) {
                    ahead = shape.gatherers - 1;
                    const A a(arguments_.a, work.origin.row, work, k, warp);
                    const B b(arguments_.b, work.origin.column, work, k, warp);
                    const SharedAddress stage = stages_ + static_cast<u32>(ring_.stage * stage_bytes);
                    ring_.wait_until_empty();
                    a.land(stage);
                    b.land(stage + A::stage_bytes);
                    fence_for_async_proxy();
                    synchronize_warp();
                    if (lane_index() == 0) {
                        arrive(ring_.full(ring_.stage));
                    }
                }
                ring_.advance();
            }
        });
    }

    /// Calls `body` with each K block's index once the block is in the ring's current stage.
    template <class Body>
    TW_DEVICE void for_each_stage(const Work& work, Body body) {
        take_turn();
        int k = work.k_begin;
        TW_NO_UNROLL
        do {
            ring_.wait_until_full();
            body(k);
            ring_.advance();
        } while (++k < work.k_end);
        pass_turn();
    }

    /// Of `count` slabs from `first_slab` on, over `span` of the current stage's K from `first_k` on.
    template <int count, int span>
    TW_DEVICE void start_products(Product* sums, int first_slab, int first_k, bool add) const {
        constexpr int step = wgmma_depth_bytes / sizeof(T);
        const int first_row = warp_ % team_warps / warps_per_warpgroup * warpgroup_rows;
        const auto stage = static_cast<u32>(ring_.stage * stage_bytes);
        const u64 b = advance_descriptor(B::descriptor(stages_ + A::stage_bytes), stage);
        if constexpr (widens) {
            const int own_rows = warp_ % warps_per_warpgroup * (wgmma_rows / warps_per_warpgroup);
            const WidenedRows<A, span> rows(stages_ + stage, first_row + first_slab * wgmma_rows + own_rows,
                                            first_k);
            TW_UNROLL
            for (int k = 0; k < span; k += step) {
                FourMatrices a = rows.template fragment<T>(k);
                hold_until_here(a.values);
                wgmma_fence();
                wgmma<T, shape.columns, B::transposed>(
                    sums, a, advance_descriptor(b, B::offset(0, first_k + k)), add || k > 0);
            }
        } else {
            const u64 a = advance_descriptor(A::descriptor(stages_ + A::offset(first_row, 0)), stage);
            wgmma_fence();
            TW_UNROLL
            for (int k = 0; k < span; k += step) {
                TW_UNROLL
                for (int slab = 0; slab < count; ++slab) {
                    wgmma<typename A::Element, T, shape.columns, A::transposed, B::transposed>(
                        sums + slab * slab_registers,
                        advance_descriptor(a, A::offset((first_slab + slab) * wgmma_rows, first_k + k)),
                        advance_descriptor(b, B::offset(0, first_k + k)), add || k > 0);
                }
            }
        }
        wgmma_commit();
    }

    TW_DEVICE void release(int stage) const {
        if constexpr (widens) {
            // One lane speaks for all that have read the stage.
            synchronize_warp();
        }
        if (lane_index() < cluster_blocks_) {
            arrive_in_block(ring_.empty(stage), lane_index());
        }
    }

    [[nodiscard]] TW_DEVICE SharedAddress turn(int team) const {
        return ring_.barriers + static_cast<u32>(StageRing::bytes + team * barrier_bytes);
    }

    /// A parity tells only two laps apart, so a team may not look at the ring before the other has finished
    /// the stages ahead of its own. The first team's first wait passes at once.
    TW_DEVICE void take_turn() {
        if constexpr (shape.teams == 2) {
            const int team = warp_ / team_warps;
            wait(turn(team), (turns_++ & 1) ^ (team == 0 ? 1 : 0));
        }
    }

    TW_DEVICE void pass_turn() const {
        if (shape.teams == 2 && lane_index() == 0) {
            arrive(turn(1 - warp_ / team_warps));
        }
    }

    const Arguments& arguments_;
    StageRing ring_;
    SharedAddress stages_;
    int cluster_blocks_;
    /// Of this block in its cluster.
    Coordinate place_;
    int warp_;
    u32 turns_ = 0;
};

} // namespace tilework::kernel
