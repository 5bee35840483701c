// The mainloop's hook and a sink with state work in a kernel that is written outside the library.
#include <algorithm>
#include <fstream>
#include <iterator>
#include <vector>

#include <gmock/gmock.h>

#include "backend/gpu/function.hpp"
#include "backend/gpu/tensor_map.hpp"
#include "support/nvrtc.hpp"
#include "tilework/kernel/isa/numbers.hpp"
#include "tilework/kernel/schedule/tile_order.hpp"

namespace tilework::test {
namespace {

namespace gpu = detail::gpu;

constexpr Device device{DeviceKind::cuda, 0};
constexpr kernel::HopperShape shape{.rows = 64, .columns = 96, .warpgroups = 1, .teams = 2};
constexpr int m = 150;
constexpr int n = 200;
constexpr int block_depth = 64;
constexpr int k_blocks = 5;
constexpr int k = k_blocks * block_depth;

gpu::Source source() {
    std::ifstream file(CUSTOM_KERNEL);
    return {"largest_scaled_product", std::string(std::istreambuf_iterator<char>(file), {})};
}

template <class T>
Buffer upload(const std::vector<T>& values) {
    const Buffer buffer(device, values.size() * sizeof(T));
    buffer.upload(values.data(), buffer.size());
    return buffer;
}

/// Positive, so that a zero from outside the matrices would win if the sink let it in.
float element(int row, int column) {
    return static_cast<float>((row * row + 3 * column + row * column / 7) % 5 + 1);
}

Buffer upload_matrix(int rows) {
    std::vector<kernel::f16> values;
    values.reserve(static_cast<std::size_t>(rows) * k);
    for (int index = 0; index < rows * k; ++index) {
        values.emplace_back(kernel::round_to<kernel::f16>(element(index / k, index % k)));
    }
    return upload(values);
}

float expected_largest(const std::vector<float>& scales) {
    float largest = -1e30F;
    for (int index = 0; index < m * n; ++index) {
        float sum = 0;
        for (int i = 0; i < k; ++i) {
            sum += scales.at(i / block_depth) * element(index / n, i) * element(index % n, i);
        }
        largest = std::max(largest, -sum);
    }
    return largest;
}

using CustomKernel = NeedsNvrtc;

TEST_F(CustomKernel, Compiles) {
    const std::string log =
        gpu::Function(source(), {&hopper(), &gpu::cuda_runtime()}).compile({}).compiler_log;
    EXPECT_THAT(log, testing::HasSubstr("largest_scaled_product"));
    EXPECT_THAT(log, testing::Not(testing::HasSubstr("serialized")));
}

TEST_F(CustomKernel, ScalesEachBlockOfKAndKeepsStateAcrossTiles) {
    if (devices().front().target != hopper().name) {
        GTEST_SKIP() << "there is no Hopper GPU";
    }
    const std::vector<float> scales = {1, 4, 0.5, 2, 8};
    const Buffer a = upload_matrix(m);
    const Buffer b = upload_matrix(n);
    const Buffer device_scales = upload(scales);
    std::vector<float> per_thread(static_cast<std::size_t>(shape.consumer_warps()) * kernel::warp_size, 1);
    const Buffer results = upload(per_thread);

    const gpu::Runtime& runtime = gpu::cuda_runtime();
    const std::shared_ptr<void> scope = runtime.enter(device.index);
    const kernel::HopperArguments operands{
        .a = gpu::tma_operand(runtime, {a.data(), DType::f16, m, k, k, 1},
                              {kernel::Major::k, shape.rows, 1, block_depth}),
        .b = gpu::tma_operand(runtime, {b.data(), DType::f16, n, k, k, 1},
                              {kernel::Major::k, shape.columns, 1, block_depth}),
        .cluster = {1, 1},
        .stages = 2};
    const kernel::TileOrder order({shape.rows, shape.columns}, {3, 3}, 2, k_blocks, 1);
    const void* scales_address = device_scales.data();
    const std::pair output{results.data(), kernel::Coordinate{m, n}};
    gpu::Function(source(), {&hopper(), &runtime, device.index})
        .launch({.threads = shape.warps() * kernel::warp_size, .shared_memory_bytes = 48 * kernel::kibibyte},
                nullptr,
                {gpu::argument(operands), gpu::argument(order), gpu::argument(scales_address),
                 gpu::argument(output)});

    results.download(per_thread.data(), results.size());
    EXPECT_EQ(std::ranges::max(per_thread), expected_largest(scales));
}

} // namespace
} // namespace tilework::test
