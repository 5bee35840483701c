// How one call is carried out: its tiles, its threads and their scratch.
#pragma once

#include <cstdint>

#include "backend/cpu/gemm/cost.hpp"

namespace tilework::detail::cpu {

inline constexpr std::int64_t page_bytes = 4096;

/// Where a thread's buffers start in its scratch, in bytes, and the strides of their rows, in words.
struct ScratchLayout {
    std::int64_t packed_b = 0;
    std::int64_t packed_a = 0;
    std::int64_t partial_sums = 0;
    /// The finished first half of a gated product.
    std::int64_t kept_sums = 0;
    std::int64_t strip_sums = 0;
    std::int64_t epilogue = 0;
    std::int64_t bytes = 0;

    std::int64_t a_stride = 0;
    std::int64_t sums_stride = 0;
};

struct Schedule {
    Blocking blocking;
    Split split;
    ScratchLayout layout;
    Views views = {};
};

Schedule make_schedule(const Blocking& blocking, const GemmProblem& problem, int most_threads,
                       const Views& views = {});

/// For an operator that cuts its own tiles.
Schedule make_schedule(const Blocking& blocking, const GemmProblem& problem, const Split& split);

} // namespace tilework::detail::cpu
