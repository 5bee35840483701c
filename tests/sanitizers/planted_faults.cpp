// Misuses the library in the way that the argument names. A sanitizer that watches the library must say so.
#include <array>
#include <latch>
#include <string_view>
#include <thread>
#include <vector>

#include "tilework/tilework.h"
#include "tilework/tilework.hpp"

int main(int count, char** arguments) {
    using namespace tilework;
    const std::string_view fault = count == 2 ? arguments[1] : "";
    constexpr std::int64_t size = 32;
    std::vector<float> a(size * size - (fault == "overrun" ? 1 : 0));
    std::vector<float> d(size * size);
    const auto multiply = [&] {
        const Tensor square(a.data(), DType::f32, {size, size});
        gemm(square, square, Tensor(d.data(), DType::f32, {size, size}));
    };
    if (fault == "misalignment") {
        alignas(tilework_tensor) const std::array<char, sizeof(tilework_tensor) + 1> bytes{};
        const auto* tensor = reinterpret_cast<const tilework_tensor*>(&bytes[1]);
        tilework_gemm(tensor, tensor, tensor, nullptr);
    }
    // A thread's first call takes locks, which could order the two. Later ones take none.
    const int threads = fault == "race" ? 2 : 1;
    std::latch warmed_up(threads);
    const auto multiply_twice = [&] {
        multiply();
        warmed_up.arrive_and_wait();
        multiply();
    };
    const std::jthread other = threads == 2 ? std::jthread(multiply_twice) : std::jthread();
    multiply_twice();
}
