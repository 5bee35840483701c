// The PTX that serves NVIDIA chips outside the table runs on a real one.
#include <algorithm>
#include <vector>

#include <gmock/gmock.h>

#include "backend/gpu/gemm/candidates.hpp"
#include "ops/gemm/call.hpp"
#include "support/nvrtc.hpp"
#include "tilework/kernel/isa/numbers.hpp"

namespace tilework::test {
namespace {

using PortablePtx = NeedsNvrtc;

TEST_F(PortablePtx, IsTextWithTheMatrixInstruction) {
    const Tensor square(nullptr, DType::f16, {256, 256});
    const CompiledKernel launch = plan_gemm(square, square, square, {.target = "compute_80"}).compile().at(0);
    EXPECT_EQ(launch.binary_extension, ".ptx");
    EXPECT_THAT(launch.binary, testing::HasSubstr("mma.sync.aligned.m16n8k16"));
}

TEST_F(PortablePtx, MultipliesOnAnyNvidiaGpu) {
    const Device device = devices().front().device;
    if (device.kind != DeviceKind::cuda) {
        GTEST_SKIP() << "there is no NVIDIA GPU";
    }
    constexpr std::int64_t size = 136;
    const auto element = [](std::int64_t index) { return static_cast<float>(index * index % 7 - 3); };
    std::vector<kernel::f16> values(size * size);
    for (std::int64_t i = 0; i < size * size; ++i) {
        values[i] = kernel::round_to<kernel::f16>(element(i));
    }
    const Buffer input(device, values.size() * sizeof(kernel::f16));
    const Buffer output(device, input.size());
    input.upload(values.data(), input.size());

    const Tensor a(input.data(), DType::f16, {size, size}, device);
    const detail::GemmProblem problem =
        detail::check_call(a, a, nullptr, Tensor(output.data(), DType::f16, {size, size}, device), {})
            .problem;
    const auto candidates = detail::gpu::gemm_candidates(
        {&detail::find_target("compute_80"), &detail::gpu::cuda_runtime()}, problem);
    const auto chosen =
        std::ranges::find(candidates, "fragment_mma.sync_128x128_split1", &detail::GemmCandidate::name);
    ASSERT_NE(chosen, candidates.end());
    chosen->make()->run(problem, nullptr, nullptr);

    output.download(values.data(), output.size());
    for (std::int64_t i = 0; i < size * size; ++i) {
        float sum = 0;
        for (std::int64_t k = 0; k < size; ++k) {
            sum += element(i / size * size + k) * element(k * size + i % size);
        }
        ASSERT_EQ(kernel::to_f32(values[i]), sum) << "element " << i;
    }
}

} // namespace
} // namespace tilework::test
