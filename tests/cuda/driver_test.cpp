// The library keeps the driver's rules on contexts, captures and versions, and copies no more than it must.
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <numeric>

#include "cuda/fixture.hpp"
#include "support/refusal.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

using testing::ElementsAre;

void multiply() {
    const Repacked product;
    EXPECT_GT(product.plan.workspace(), 0U);
    product.plan.run();
    synchronize(gpu);
}

TEST_F(Driver, ACaptureInAnotherThreadIsNotDisturbed) {
    driver.capture_elsewhere = true;
    multiply();
    EXPECT_EQ(driver.refused_calls, 0);
    EXPECT_EQ(driver.frees, 2);
    EXPECT_EQ(StandIn::capture_mode, 0);
}

TEST_F(Driver, TheErrorThatBrokeACaptureIsTheOneReported) {
    const auto work = [&](Stream /*stream*/) {
        driver.capture_invalidated = true;
        throw InvalidArgument("the cause");
    };
    EXPECT_THAT([&] { record(gpu, work); }, is_refused_with("the cause"));
}

TEST_F(Driver, TheCallersContextOnTheDeviceIsUsed) {
    Context own{.device = 0, .id = ++driver.last_id};
    StandIn::current = &own;
    multiply();
    EXPECT_EQ(StandIn::launched_in, &own);
    EXPECT_FALSE(driver.primary[0].active);
}

TEST_F(Driver, AContextOnAnotherDeviceIsLeftAndRestored) {
    Context own{.device = 1, .id = ++driver.last_id};
    StandIn::current = &own;
    multiply();
    EXPECT_EQ(StandIn::launched_in, &driver.primary[0]);
    EXPECT_EQ(StandIn::current, &own);
}

TEST_F(Driver, EachContextLoadsAKernelOnce) {
    multiply();
    const int modules = driver.modules_loaded;
    Context own{.device = 0, .id = ++driver.last_id};
    for (Context* context : {&own, &driver.primary[0], &own}) {
        StandIn::current = context;
        multiply();
    }
    EXPECT_EQ(driver.modules_loaded, 2 * modules);
}

TEST_F(Driver, CallsWorkAfterAResetAndOldMemoryIsNotFreedAgain) {
    multiply();
    Buffer old(gpu, 1);
    StandIn::current = &driver.primary[0];
    driver.primary[0].active = false;
    multiply();
    void* memory = old.data();
    const int frees = driver.frees;
    old = {};
    ASSERT_EQ(driver.frees, frees);
    std::free(memory);
}

TEST_F(Driver, BuffersAndCallsWorkAtExit) {
    const auto program = [] {
        static Buffer global;
        std::ignore = std::atexit(multiply);
        global = Buffer(gpu, 1);
        multiply();
        std::exit(0);
    };
    EXPECT_EXIT(program(), testing::ExitedWithCode(0), "");
}

[[noreturn]] void multiply_and_exit() {
    try {
        multiply();
    } catch (const Unsupported& refusal) {
        std::cerr << refusal.what();
        std::_Exit(2);
    }
    std::_Exit(0);
}

TEST_F(Driver, AnOlderOneGetsTheOlderNvrtc) {
    driver.version = 12080;
    EXPECT_EXIT(multiply_and_exit(), testing::ExitedWithCode(0), "");
}

TEST_F(Driver, AnNvrtcThatIsTooNewIsNamedWithTheCure) {
    driver.version = 12080;
    setenv("TILEWORK_NVRTC", "libnvrtc.so.13", 1);
    EXPECT_EXIT(multiply_and_exit(), testing::ExitedWithCode(2),
                "CUDA 12.8.*NVRTC 13.4.*pip install nvidia-cuda-nvrtc-cu12.*TILEWORK_NVRTC");
}

TEST_F(Driver, PtxThatIsNewerInItsMinorVersionIsNamedWithTheCure) {
    driver.capability_major = 99;
    EXPECT_EXIT(multiply_and_exit(), testing::ExitedWithCode(2),
                "CUDA 13.0.*PTX from NVRTC 13.4.*Update the driver.*nvidia-cuda-nvrtc==13.0.*libnvrtc.so.13");
}

TEST_F(Driver, PtxFromANewerMajorVersionNeedsTheDriversMinorVersionToo) {
    driver.capability_major = 99;
    driver.version = 12020;
    setenv("TILEWORK_NVRTC", "libnvrtc.so.13", 1);
    EXPECT_EXIT(multiply_and_exit(), testing::ExitedWithCode(2),
                "nvidia-cuda-nvrtc-cu12==12.2.*libnvrtc.so.12");
}

TEST_F(Driver, PtxOfItsOwnVersionIsLoaded) {
    driver.capability_major = 99;
    driver.version = 13040;
    EXPECT_EXIT(multiply_and_exit(), testing::ExitedWithCode(0), "");
}

TEST_F(Driver, WithoutMemoryPoolsACallAsksForAWorkspace) {
    driver.has_pools = false;
    const Repacked product;
    const std::size_t bytes = product.plan.workspace();
    EXPECT_THAT(
        [&] { product.plan.run(); },
        is_refused_with<Unsupported>("no memory pools", "pass a workspace of " + std::to_string(bytes)));
    EXPECT_EQ(StandIn::launched_in, nullptr);

    const Buffer workspace(gpu, bytes);
    product.plan.run(nullptr, {workspace.data(), bytes});
    EXPECT_NE(StandIn::launched_in, nullptr);
}

/// The tests below only move bits, so they count in 16-bit integers.
class Staging : public Driver {
protected:
    using Bits = std::vector<std::uint16_t>;

    Staging() {
        std::iota(numbers.begin(), numbers.end(), 0);
        driver.on_launch = [this] {
            seen.clear();
            for (const auto [data, bytes] : driver.allocations) {
                const auto* first = static_cast<const std::uint16_t*>(data);
                seen.emplace_back(first, first + bytes / 2);
            }
        };
    }

    Tensor view(std::size_t first, const Dimensions& shape, const Dimensions& strides) {
        return {&numbers.at(first), DType::f16, shape, strides, Device{}};
    }

    Bits numbers = Bits(256);
    /// The device's buffers at the last launch.
    std::vector<Bits> seen;
};

TEST_F(Staging, TheGapsOfAViewAreNeitherReadNorAllocated) {
    constexpr std::int64_t stride = 1 << 20;
    constexpr std::size_t bytes = 4 * stride;
    void* memory = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ASSERT_NE(memory, MAP_FAILED);
    auto* rows = static_cast<std::uint16_t*>(memory);
    for (std::uint16_t* row : {rows, rows + stride}) {
        ASSERT_EQ(mprotect(row, 64, PROT_READ | PROT_WRITE), 0);
    }
    gemm(Tensor(rows, DType::f16, {2, 8}, {stride, 1}, {}), view(0, {8, 8}, {8, 1}),
         Tensor(rows + 8, DType::f16, {2, 8}, {stride, 1}, {}), {.device = gpu});
    using testing::SizeIs;
    EXPECT_THAT(seen, testing::UnorderedElementsAre(SizeIs(16), SizeIs(64), SizeIs(16)));
    munmap(memory, bytes);
}

TEST_F(Staging, PackingKeepsTheMajorAxisAndBroadcasts) {
    gemm(view(20, {2, 2}, {-10, 3}), view(30, {2, 3}, {2, 10}), view(100, {2, 3}, {3, 1}),
         {.epilogue = acc + view(60, {3}, {5}) + view(80, {2, 1}, {-4, 1}), .device = gpu});
    EXPECT_THAT(seen, testing::IsSupersetOf({Bits{20, 23, 10, 13}, Bits{30, 32, 40, 42, 50, 52},
                                             Bits{60, 65, 70}, Bits{80, 76}}));
}

TEST_F(Staging, AnOperandThatIsTheOutputSharesItsCopyAndOnlyItsElementsReturn) {
    driver.on_launch = [&] {
        auto* output = static_cast<std::uint16_t*>(driver.allocations.at(0).data);
        std::for_each(output, output + 4, [](std::uint16_t& bits) { bits |= 0x100U; });
    };
    const Tensor d = view(0, {2, 2}, {4, 2});
    gemm(view(20, {2, 2}, {2, 1}), view(30, {2, 2}, {2, 1}), d, {.beta = 1, .c = d, .device = gpu});
    EXPECT_EQ(driver.allocations.size(), 3U);
    numbers.resize(8);
    EXPECT_THAT(numbers, ElementsAre(0x100, 1, 0x102, 3, 0x104, 5, 0x106, 7));
}

TEST_F(Staging, ThePlanIsForThePackedCopies) {
    const Plan plan = plan_gemm(view(1, {8, 8}, {9, 1}), view(1, {8, 8}, {17, 2}), view(181, {8, 8}, {9, 1}),
                                {.device = gpu, .kernel = "split1"});
    EXPECT_EQ(plan.workspace(), 0U);
}

TEST_F(Staging, FactorsWithoutElementsAreNotRead) {
    gemm(Tensor(nullptr, DType::f16, {2, 0}), Tensor(nullptr, DType::f16, {0, 2}), view(0, {2, 2}, {4, 1}),
         {.device = gpu});
    EXPECT_NE(StandIn::launched_in, nullptr);
}

} // namespace
} // namespace tilework::test
