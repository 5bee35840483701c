// Random data for benchmarks.
#include "arrays/random.hpp"

#include <cmath>
#include <random>
#include <vector>

namespace tilework::cli {
namespace {

template <class Draw>
void fill_random(const Tensor& tensor, std::uint64_t seed, Draw draw) {
    // Picking from a pool that stays in cache is several times faster than drawing each element.
    constexpr std::size_t pool_size = 1U << 15U;
    std::mt19937_64 generator(seed);
    std::vector<double> pool(pool_size);
    for (double& value : pool) {
        value = draw(generator);
    }

    const std::uint64_t first_counter = generator();
    fill(tensor, [&](std::int64_t offset) {
        return pool[scramble(first_counter + static_cast<std::uint64_t>(offset)) % pool_size];
    });
}

} // namespace

void fill_normal(const Tensor& tensor, double deviation, std::uint64_t seed) {
    fill_random(tensor, seed, std::normal_distribution<double>(0, deviation));
}

void fill_scales(const Tensor& tensor, double typical, std::uint64_t seed) {
    std::uniform_real_distribution<double> exponent(-1, 1);
    fill_random(tensor, seed,
                [&](std::mt19937_64& generator) { return typical * std::exp2(exponent(generator)); });
}

} // namespace tilework::cli
