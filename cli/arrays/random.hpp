// Random data for benchmarks.
#pragma once

#include <cstdint>

#include "arrays/elements.hpp"

namespace tilework::cli {

/// Fills a dense host tensor with normal numbers of mean 0. They depend on the seed, not on the threads.
void fill_normal(const Tensor& tensor, double deviation, std::uint64_t seed);

/// The same with numbers from half of `typical` to twice that.
void fill_scales(const Tensor& tensor, double typical, std::uint64_t seed);

} // namespace tilework::cli
