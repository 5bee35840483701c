// Fits tiles to the threads, and lays out each thread's scratch.
#include "backend/cpu/gemm/schedule.hpp"

#include <algorithm>

#include "backend/cpu/gemm/epilogue.hpp"
#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {
namespace {

using kernel::divide_up;
using kernel::round_up;

/// Row and column sums follow the tiles, which are then cut for this many threads however many there are.
constexpr int threads_for_sums = 32;

/// Groups are taken to be as large as the largest, so that its B is not packed more often than need be.
Workload actual_workload(const GemmProblem& problem, Variant variant, const Views& views) {
    if (!problem.cuts(Groups::Axis::m)) {
        return typical_workload(problem, variant, views);
    }
    std::int64_t largest = problem.m() - group_range(problem, problem.batches() - 1).end;
    for (std::int64_t group = 0; group < problem.batches(); ++group) {
        largest = std::max(largest, group_range(problem, group).size());
    }
    return workload(problem, variant, largest, divide_up(problem.m(), largest));
}

ScratchLayout lay_out(const Blocking& blocking, const Split& split, const GemmProblem& problem) {
    const Multiplier& multiplier = *blocking.multiplier;
    const std::int64_t line = multiplier.line_words();
    const std::int64_t depth = multiplier.words(blocking.depth);
    // Rows an odd number of cache lines apart spread over all the sets of a cache.
    const auto padded = [&](std::int64_t words) { return (divide_up(words, line) | 1) * line; };

    ScratchLayout layout{.a_stride = padded(depth), .sums_stride = padded(split.tile_columns)};
    const auto reserve = [&](std::int64_t words) {
        const std::int64_t start = layout.bytes;
        layout.bytes += round_up(words, line) * multiplier.word_bytes;
        return start;
    };
    const Method method = blocking.variant.method;
    // Of a B that is streamed in place, only the columns that do not fill a vector are packed.
    const std::int64_t packed_columns = blocking.packs_b ? std::min(blocking.columns, split.tile_columns) : 1;
    const auto rows = round_up<std::int64_t>(split.tile_rows, multiplier.granule);
    const bool keeps_sums = problem.k() > blocking.depth || blocking.variant.transposed;
    layout.packed_b = reserve(
        method == Method::dot ? packed_columns * layout.a_stride
                              : depth * round_up<std::int64_t>(packed_columns, multiplier.packed.columns));
    layout.packed_a = reserve(packs_a(blocking, split.tile_columns) ? rows * layout.a_stride : 0);
    layout.partial_sums = reserve(keeps_sums ? rows * layout.sums_stride : 0);
    layout.kept_sums = reserve(problem.gated ? rows * layout.sums_stride : 0);
    layout.strip_sums = reserve(micro_kernel(multiplier, method).rows * layout.sums_stride);
    layout.epilogue = layout.bytes;
    // Hardware prefetches run on to the end of a page, and would take lines from a neighbouring thread.
    layout.bytes = round_up(layout.bytes + Epilogue::scratch_bytes(problem.epilogue), page_bytes);
    return layout;
}

} // namespace

Schedule make_schedule(const Blocking& blocking, const GemmProblem& problem, int most_threads,
                       const Views& views) {
    Split split = choose_split(blocking, actual_workload(problem, blocking.variant, views),
                               has_sums(problem.epilogue) ? threads_for_sums : most_threads);
    split.threads = std::min(split.threads, most_threads);
    return {blocking, split, lay_out(blocking, split, problem), views};
}

Schedule make_schedule(const Blocking& blocking, const GemmProblem& problem, const Split& split) {
    return {blocking, split, lay_out(blocking, split, problem)};
}

} // namespace tilework::detail::cpu
