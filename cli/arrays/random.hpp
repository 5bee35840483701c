// Random data for benchmarks.
#pragma once

#include <cstdint>

#include "tilework/tensor.hpp"

namespace tilework::cli {

/// Fills a dense host tensor with normal numbers of mean 0. They depend on the seed, not on the threads.
void fill_normal(const Tensor& tensor, double deviation, std::uint64_t seed);

/// The same with numbers from half of `typical` to twice that.
void fill_scales(const Tensor& tensor, double typical, std::uint64_t seed);

/// Maps a counter to 64 bits that pass for random (the SplitMix64 generator).
constexpr std::uint64_t scramble(std::uint64_t counter) {
    std::uint64_t bits = (counter + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31U);
}

} // namespace tilework::cli
