// Kernels that share partial sums between blocks, on two streams at once and in replayed graphs. Other
// libraries kept the flags and counters for that outside the call.
#include <array>
#include <future>

#include "gemm/product.hpp"
#include "support/device_test.hpp"

namespace tilework::test {
namespace {

struct Schedule {
    std::string name;
    std::string kernel;
};

using SharedSums = DeviceTest<Schedule>;

TEST_P(SharedSums, OnTwoStreamsShareNoScratch) {
    // CUDA's and HIP's handle for the calling thread's own stream.
    auto* const per_thread_stream = reinterpret_cast<Stream>(2);
    const int rounds = on_real_gpu() ? 40 : 1;
    const int products_per_round = on_real_gpu() ? 50 : 2;
    const int depth = on_emulator() ? 512 : 4096;
    const GuardedMatrix b(device(), DType::f16, depth, 200, all(1));
    const auto work = [&](double value) {
        const GuardedMatrix a(device(), DType::f16, 200, depth, all(value));
        const GuardedMatrix d(device(), DType::f16, 200, 200);
        const Plan plan =
            plan_gemm(a.tensor(), b.tensor(), d.tensor(), {.kernel = gpu_kernel(variant().kernel)});
        for (int round = 0; round < rounds; ++round) {
            d.reset(per_thread_stream);
            for (int product = 0; product < products_per_round; ++product) {
                plan.run(per_thread_stream);
            }
            synchronize(device(), per_thread_stream);
            ASSERT_TRUE(d.holds(all(depth * value)));
        }
    };
    std::future<void> other = std::async(std::launch::async, work, -1);
    work(1);
    other.get();
}

TEST_P(SharedSums, InReplayedGraphsEqualEagerCalls) {
    const int depth = on_emulator() ? 1024 : 5120;
    const Product product(device(),
                          {.m = 64, .n = 256, .k = depth, .input = DType::bf16, .data = Data::reals});
    const Plan plan = product.plan({.kernel = gpu_kernel(variant().kernel)});
    plan.run();
    ASSERT_TRUE(product.is_right());
    const GuardedMatrix::Image eager = product.d().download();

    const auto work = [&](Stream stream) { plan.run(stream); };
    const std::array graphs = {record(device(), work), record(device(), work)};
    for (int round = 0; round < (on_emulator() ? 1 : 4); ++round) {
        for (const Replay& replay : graphs) {
            product.d().reset();
            replay();
            ASSERT_TRUE(product.d().download() == eager) << "replay " << round << " of " << plan.kernel();
        }
    }
}

TW_ON_A_SAMPLE_OF_DEVICES(SharedSums,
                          (std::vector<Schedule>{{"split_k", "split4"}, {"stream_k", "streamk"}}));

} // namespace
} // namespace tilework::test
