// Reads and writes host elements of any type.
#pragma once

#include <cstdint>

#include "tilework/tensor.hpp"

namespace tilework::detail {

/// The element of a host tensor that lies `offset` elements past its first.
double load(const Tensor& tensor, std::int64_t offset);

/// Rounds once, to the nearest value of the tensor's type. Integers and the floats of 8 and 4 bits saturate,
/// and NaN is 0 where the type lacks it. Two threads must not store to one byte.
void store(const Tensor& tensor, std::int64_t offset, double value);

/// Maps a counter to 64 bits that pass for random (the SplitMix64 generator).
constexpr std::uint64_t scramble(std::uint64_t counter) {
    std::uint64_t bits = (counter + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31U);
}

} // namespace tilework::detail
