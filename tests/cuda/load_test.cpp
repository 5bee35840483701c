// Many threads, streams, calls and shapes, and a device that is out of memory.
#include <malloc.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <latch>
#include <thread>

#include "cuda/fixture.hpp"
#include "support/refusal.hpp"

namespace tilework::test {
namespace {

using Load = Driver;

TEST_F(Load, ThreadsThatStartTogetherLoadEachKernelOnceAndKeepToTheirStreams) {
    constexpr int calls = 500;
    std::array<char, 16> streams{};
    const Repacked product;
    std::atomic<int> launches = 0;
    driver.on_launch = [&] {
        ++launches;
        EXPECT_EQ(StandIn::launched_on, StandIn::scratch_on);
    };
    std::latch start(streams.size());
    std::vector<std::jthread> threads;
    threads.reserve(streams.size());
    for (char& stream : streams) {
        threads.emplace_back([&] {
            start.arrive_and_wait();
            for (int call = 0; call < calls; ++call) {
                gemm(product.a, product.a, product.d, {.stream = &stream});
                ASSERT_EQ(StandIn::launched_on, &stream);
                ASSERT_EQ(StandIn::scratch_on, nullptr);
                ASSERT_EQ(StandIn::current, nullptr);
            }
        });
    }
    threads.clear();

    // One call in a new context shows how many modules and launches it takes.
    const int all_modules = std::exchange(driver.modules_loaded, 0);
    const int all_launches = launches.exchange(0);
    Context other{.device = 0, .id = ++driver.last_id};
    StandIn::current = &other;
    product.plan.run();
    StandIn::current = nullptr;
    EXPECT_EQ(all_modules, driver.modules_loaded);
    EXPECT_EQ(all_launches, std::ssize(streams) * calls * launches);
}

TEST_F(Load, AFullDeviceIsNamedBeforeAnyLaunchAndCallsWorkOnceItHasRoom) {
    const Repacked product;
    const auto run = [&] { product.plan.run(); };
    run();
    StandIn::launched_in = nullptr;
    driver.is_full = true;
    EXPECT_THAT([] { Buffer(gpu, 7); }, is_refused_with<Error>("cuda:0 is out of memory", "7 bytes"));
    EXPECT_THAT(run,
                is_refused_with<Error>("cuda:0 is out of memory",
                                       std::to_string(product.plan.workspace()) + " bytes of workspace"));
    EXPECT_EQ(StandIn::launched_in, nullptr);
    driver.is_full = false;
    run();
    EXPECT_NE(StandIn::launched_in, nullptr);
}

TEST_F(Load, AKernelThatFoundNoRoomIsLoadedByTheNextCall) {
    const Buffer memory(gpu, 1024);
    auto* const bytes = static_cast<std::byte*>(memory.data());
    const Tensor a(bytes, DType::f16, {16, 16}, gpu);
    const Plan plan = plan_gemm(a, a, Tensor(bytes + 512, DType::f16, {16, 16}, gpu), {.kernel = "split1"});
    driver.is_full = true;
    EXPECT_THAT([&] { plan.run(); }, is_refused_with<Error>("loading a kernel", "out of memory"));
    driver.is_full = false;
    plan.run();
    EXPECT_NE(StandIn::launched_in, nullptr);
}

/// The stand-in's device memory is on the heap, so it counts too.
std::int64_t heap_bytes() {
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

/// Products of ones, on the CPU or the stand-in.
class Memory : public Driver, public testing::WithParamInterface<Device> {
protected:
    /// The allocator keeps some freed blocks in caches, which count as in use.
    static constexpr std::int64_t slack_bytes = 256 << 10;
    static constexpr std::int64_t longest_side = 128;
    static constexpr std::int64_t depth = 3;

    void SetUp() override {
        const std::int64_t before = heap_bytes();
        ones.assign(longest_side * depth, 1);
        result.resize(longest_side * longest_side);
        if (heap_bytes() == before) {
            GTEST_SKIP() << "malloc is not glibc's, as under a sanitizer";
        }
    }

    /// Each number gives another shape. All are small, since OpenMP's threads spin on a busy machine.
    void multiply(std::int64_t number) {
        const std::int64_t rows = number / longest_side + 1;
        const std::int64_t columns = number % longest_side + 1;
        float& last = result[rows * columns - 1];
        const Device device = GetParam();
        last = 0;
        gemm(Tensor(ones.data(), DType::f32, {rows, depth}, device),
             Tensor(ones.data(), DType::f32, {depth, columns}, device),
             Tensor(result.data(), DType::f32, {rows, columns}, device));
        ASSERT_TRUE(device == gpu ? std::exchange(StandIn::launched_in, nullptr) != nullptr : last == depth);
    }

    std::vector<float> ones;
    std::vector<float> result;
};

TEST_P(Memory, IsFlatOverAMillionCalls) {
    multiply(2);
    const std::int64_t before = heap_bytes();
    for (int call = 0; call < 1'000'000; ++call) {
        multiply(2);
    }
    RecordProperty("growth", std::to_string(heap_bytes() - before));
    EXPECT_LT(heap_bytes() - before, slack_bytes);
}

TEST_P(Memory, StopsGrowingWithNewShapes) {
    // A thread remembers this many plans.
    constexpr std::int64_t round = 4096;
    const std::int64_t before = heap_bytes();
    const auto peak_from = [&](std::int64_t first) {
        std::int64_t peak = 0;
        for (std::int64_t number = first; number < first + round; ++number) {
            multiply(number);
            peak = number % 64 == 63 ? std::max(peak, heap_bytes() - before) : peak;
        }
        return peak;
    };
    std::jthread([&] {
        const std::int64_t first_peak = peak_from(0);
        RecordProperty("peak", std::to_string(first_peak));
        peak_from(round);
        EXPECT_LT(peak_from(2 * round), first_peak + first_peak / 4);
    }).join();
}

TEST_P(Memory, OfAThreadEndsWithIt) {
    const auto in_threads = [&](int count) {
        for (int thread = 0; thread < count; ++thread) {
            std::jthread([&] { multiply(2); }).join();
        }
    };
    in_threads(1);
    const std::int64_t before = heap_bytes();
    in_threads(1000);
    RecordProperty("growth", std::to_string(heap_bytes() - before));
    EXPECT_LT(heap_bytes() - before, slack_bytes);
}

INSTANTIATE_TEST_SUITE_P(Load, Memory, testing::Values(Device{}, gpu),
                         [](const auto& device) { return device.param == gpu ? "cuda" : "cpu"; });

} // namespace
} // namespace tilework::test
