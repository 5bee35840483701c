// What the command lines of AMD's benchmarks ask for.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "commands/synthetic.hpp"

namespace tilework::cli {

using Words = std::span<const std::string>;
using Calls = std::vector<std::unique_ptr<Synthetic>>;

/// The types that "f8" and "bf8" mean, which follow the chip.
struct Fp8Types {
    DType e4m3 = DType::e4m3;
    DType e5m2 = DType::e5m2;
};

/// Each takes the words after the program's name, of which there is at least one. It throws InvalidArgument
/// or Unsupported unless it can honour all of them.
Calls miopen_driver_calls(Words words);
Calls hipblaslt_bench_calls(Words words, Fp8Types fp8);
Calls ck_profiler_calls(Words words, Fp8Types fp8);

} // namespace tilework::cli
