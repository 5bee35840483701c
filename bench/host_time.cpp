// Times what a repeated GEMM costs the host when it is called from C++. Usage: host_time [DEVICE]
#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <iostream>
#include <vector>

#include "tilework/tilework.hpp"

namespace {

namespace tw = tilework;

/// The product is small and a round is short, so that the device's queue never makes the host wait.
constexpr int side = 128;
constexpr int calls = 500;

/// CUDA and HIP both give each thread a stream with the handle 2.
const std::array<std::pair<const char*, tw::Stream>, 2> streams = {
    {{"default stream", nullptr}, {"own stream", std::bit_cast<tw::Stream>(std::uintptr_t{2})}}};

/// The median over the rounds. The first also compiles the kernel.
template <class Call>
double microseconds(tw::Device device, tw::Stream stream, Call call) {
    std::array<double, 15> rounds{};
    for (double& round : rounds) {
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < calls; ++i) {
            call();
        }
        round = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() /
                calls;
        tw::synchronize(device, stream);
    }
    std::ranges::sort(rounds);
    return rounds[rounds.size() / 2];
}

} // namespace

int main(int count, char** words) {
    try {
        const tw::Device device = count > 1 ? tw::parse_device(words[1]) : tw::devices().front().device;
        const std::vector<std::uint16_t> zeros(std::size_t{side} * side);
        std::vector<tw::Buffer> buffers;
        const auto tensor = [&](const tw::Dimensions& shape) {
            const tw::Buffer& buffer = buffers.emplace_back(device, zeros.size() * sizeof(zeros[0]));
            buffer.upload(zeros.data(), buffer.size());
            return tw::Tensor(buffer.data(), tw::DType::bf16, shape, device);
        };
        const tw::Tensor a = tensor({side, side});
        const tw::Tensor b = tensor({side, side}).transposed();
        const tw::Tensor d = tensor({side, side});
        std::cout << tw::describe(device).description << ", µs for each call\n";
        for (const auto& [label, stream] : streams) {
            const tw::GemmOptions plain{.stream = stream};
            const tw::GemmOptions fused{
                .bias = tensor({side}), .activation = tw::Activation::gelu, .stream = stream};
            const tw::Plan plan = tw::plan_gemm(a, b, d, plain);
            const auto time = [&](auto call) { return microseconds(device, plain.stream, call); };
            std::cout << label << ": plan.run() " << time([&] { plan.run(); }) << ", gemm "
                      << time([&] { tw::gemm(a, b, d, plain); }) << ", with bias and GELU "
                      << time([&] { tw::gemm(a, b, d, fused); }) << '\n';
        }
        return 0;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
