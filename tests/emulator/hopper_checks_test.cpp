// The rules of mbarriers, clusters, TMA and wgmma, each broken by a tiny kernel.
#include <cmath>
#include <vector>

#include "emulator/tiny_kernel.hpp"
#include "support/refusal.hpp"

namespace tilework::test {
namespace {

/// Opens the body with a barrier for one arrival, which the whole cluster may use.
Violation with_barrier(const std::string& name, const std::string& message, const std::string& body,
                       unsigned cluster_blocks = 1) {
    const std::string opening = R"(
        const SharedAddress barrier = shared + 2048;
        const int rank = rank_in_cluster();
        if (thread == 0) { initialize_barrier(barrier, 1); publish_barriers(); }
        synchronize_cluster();
    )";
    return {name, "sm_90a", message, opening + body, 64, cluster_blocks};
}

Violation with_warpgroup(const std::string& name, const std::string& message, const std::string& body) {
    // With no stride between its groups of rows, an operand takes one group's 1024 bytes.
    const std::string opening = "f32 d[8] = {}; const u64 operand = u64{1} << 62 | shared >> 4;\n";
    return {name, "sm_90a", message, opening + body, 128};
}

const std::vector<Violation> of_barriers = {
    with_barrier("WaitForTheWrongPhase", "deadlock", "wait(barrier, faulty ? 0 : 1); // here"),
    with_barrier("NeverInitialised", "is not initialised", "wait(barrier + 8 * faulty, 1); // here"),
    with_barrier("WriteOverABarrier", "overlaps a barrier",
                 "if (thread == 0) store_shared(barrier + (faulty ? 4 : 8), 0); // here"),
    with_barrier("TooManyArrivals", "more than its 1 arrivals",
                 "if (faulty && thread < 2) arrive_expecting(barrier, 16); // here"),
    with_barrier("WriteAfterTheArrival", "no barrier orders them", R"(
        if (thread == 0 && faulty) arrive(barrier);
        if (thread == 0) store_shared(shared, 1.0F); // here
        if (thread == 0 && !faulty) arrive(barrier);
        wait(barrier, 0);
        load_shared<f32>(shared);)"),
    with_barrier("RankOutsideTheCluster", "rank 1 is out of range",
                 "if (thread == 0) arrive_in_block(barrier, faulty); // here"),
    with_barrier("ExitBeforeANeighboursArrival", "outstanding", R"(
        if (thread == 0) arrive_in_block(barrier, 1 - rank);
        if (!faulty) wait(barrier, 0);)",
                 2),
    {"NeighboursBarrierThatWasNotPublished", "sm_90a", "publish_barriers", R"(
        if (thread == 0) initialize_barrier(shared, 1);
        if (!faulty) publish_barriers();
        synchronize_block();
        synchronize_cluster();
        if (thread == 0) arrive_in_block(shared, 1 - rank_in_cluster()); // here
        wait(shared, 0);)",
     64, 2},
};

const std::vector<Violation> of_tma = {
    with_barrier("ReadBeforeTheLoadLands", "no wait has finished it", R"(
        if (thread == 0) { arrive_expecting(barrier, 1024); tma_load(shared, in_map, 0, 0, 0, barrier); } // here
        synchronize_block();
        if (!faulty) wait(barrier, 0);
        load_shared<f32>(shared);)"),
    with_barrier("ExpectingTooManyBytes", "deadlock", R"(
        if (thread == 0) { arrive_expecting(barrier, 1024 + 16 * faulty); tma_load(shared, in_map, 0, 0, 0, barrier); }
        wait(barrier, 0); // here)"),
    with_barrier("ExitBeforeTheLoadLands", "exits with a TMA load outstanding", R"(
        if (thread == 0) { arrive_expecting(barrier, 1024); tma_load(shared, in_map, 0, 0, 0, barrier); } // here
        if (!faulty) wait(barrier, 0);)"),
    with_barrier("MisalignedBox", "must start on a multiple of 128", R"(
        if (thread == 0) { arrive_expecting(barrier, 1024); tma_load(shared + 64 * faulty, in_map, 0, 0, 0, barrier); } // here
        wait(barrier, 0);)"),
    with_barrier("MulticastOverANeighboursRead", "no barrier orders them", R"(
        if (thread == 0) arrive_expecting(barrier, 1024);
        if (faulty && rank == 1) load_shared<f32>(shared); // here
        synchronize_cluster();
        if (thread == 0 && rank == 0) tma_multicast(shared, in_map, 0, 0, 0, barrier, 0b11);
        wait(barrier, 0);)",
                 2),
    {"FenceAfterTheBarrier", "sm_90a", "no proxy fence", R"(
        store_shared(shared + 4 * thread, 1.0F); // here
        if (!faulty) fence_for_async_proxy();
        synchronize_block();
        fence_for_async_proxy();
        if (thread == 0) tma_store(whole_out_map, 0, 0, 0, shared);
        wait_for_tma_stores<0>();)"},
    {"WriteWhileAStoreReads", "sm_90a", "no wait has finished it", R"(
        if (thread == 0) tma_store(whole_out_map, 0, 0, 0, shared);
        if (!faulty) wait_for_tma_stores<0>();
        if (thread == 0) store_shared(shared, 1.0F); // here)"},
    {"ExitWhileAStoreReads", "sm_90a", "exits with a TMA store outstanding", R"(
        if (thread == 0) tma_store(whole_out_map, 0, 0, 0, shared); // here
        if (!faulty) wait_for_tma_stores<0>();)"},
    {"StoreOfARowThatEndsInsideAChunk", "sm_90a", "lies in a gap", R"(
        if (thread == 0) tma_store(faulty ? out_map : whole_out_map, 0, 0, 0, shared); // here
        wait_for_tma_stores<0>();)"},
};

const std::vector<Violation> of_wgmma = {
    with_warpgroup("NoFence", "no wgmma_fence", R"(
        if (!faulty) wgmma_fence();
        wgmma<f16, f16, 16, false, false>(d, operand, operand, false); // here
        wgmma_commit();
        wgmma_wait<0>();)"),
    with_warpgroup("WriteToTheAccumulatorInFlight", "while wgmma still had them", R"(
        wgmma_fence();
        wgmma<f16, f16, 16, false, false>(d, operand, operand, false);
        wgmma_commit();
        if (faulty) d[3] = 0;
        wgmma_wait<0>(); // here)"),
    with_warpgroup("WriteToAnOperandInFlight", "no wait has finished it", R"(
        wgmma_fence();
        wgmma<f16, f16, 16, false, false>(d, operand, operand, false); // here
        wgmma_commit();
        if (!faulty) wgmma_wait<0>();
        synchronize_block();
        if (thread == 0) store_shared(shared, 0);
        synchronize_block();)"),
    with_warpgroup("OperandWrittenWithoutAProxyFence", "no proxy fence", R"(
        store_shared(shared + 4 * thread, 0); // here
        if (!faulty) fence_for_async_proxy();
        synchronize_block();
        wgmma_fence();
        wgmma<f16, f16, 16, false, false>(d, operand, operand, false);
        wgmma_commit();
        wgmma_wait<0>();)"),
};

INSTANTIATE_TEST_SUITE_P(Barriers, EmulatorCheck, testing::ValuesIn(of_barriers),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Tma, EmulatorCheck, testing::ValuesIn(of_tma), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Wgmma, EmulatorCheck, testing::ValuesIn(of_wgmma),
                         testing::PrintToStringParamName());

TEST(EmulatedTma, SwizzlesTheBoxAndFillsWhatIsOutsideWithZeros) {
    TinyKernel tiny("sm_90a", with_barrier("", "", R"(
        if (thread == 0) { arrive_expecting(barrier, 1024); tma_load(shared, in_map, 0, 2, 0, barrier); }
        wait(barrier, 0);
        for (int row = 0; row < 8 && thread < 30; ++row) {
            store_global(out + 32 * row + thread, load_shared<f32>(shared + 128 * row + 4 * thread));
        })")
                                  .body);
    tiny.run();
    for (int row = 0; row < tiny.rows; ++row) {
        for (int place = 0; place < tiny.columns; ++place) {
            const int column = (place / 4 ^ row) * 4 + place % 4;
            const bool inside = row + 2 < tiny.rows && column < tiny.columns;
            EXPECT_EQ(tiny.out[row * tiny.pitch + place], inside ? (row + 2) * tiny.pitch + column : 0);
        }
    }
}

TEST(EmulatedTma, RefusesTheMapsThatTheDriverDoes) {
    alignas(16) const std::array<float, 64> data{};
    const auto map = [&](int offset, int pitch, const Dimensions& box) {
        return
            [=, &data] { emulator::tensor_map({&data.at(offset), DType::f32, {2, 8}, {pitch, 1}, {}}, box); };
    };
    EXPECT_NO_THROW(map(4, 12, {256, 32})());
    EXPECT_THAT(map(1, 12, {8, 32}), is_refused_with("the address"));
    EXPECT_THAT(map(0, 10, {8, 32}), is_refused_with("a stride in bytes is 40"));
    EXPECT_THAT(map(0, 12, {257, 32}), is_refused_with("the box is 257"));
    EXPECT_THAT(map(0, 12, {8, 64}), is_refused_with("width in bytes is 256"));
}

TEST(EmulatedWgmma, GivesItsResultsOnlyAtTheWait) {
    TinyKernel tiny("sm_90a", with_warpgroup("", "", R"(
        store_shared(shared + 8 * thread, u64{0x3c003c003c003c00});
        fence_for_async_proxy();
        synchronize_block();
        wgmma_fence();
        wgmma<f16, f16, 16, false, false>(d, operand, operand, false);
        wgmma_commit();
        wgmma_wait<1>();
        if (thread == 0) store_global(out, d[0]);
        wgmma_wait<0>();
        if (thread == 0) store_global(out + 1, d[0]);)")
                                  .body);
    tiny.threads = 128;
    tiny.run();
    EXPECT_TRUE(std::isnan(tiny.out[0]));
    EXPECT_EQ(tiny.out[1], 16);
}

} // namespace
} // namespace tilework::test
