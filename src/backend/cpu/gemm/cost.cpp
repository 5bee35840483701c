// Counts cycles on a typical processor: two vector multiplications a cycle, and packing that nothing
// overlaps.
#include "backend/cpu/gemm/cost.hpp"

#include <algorithm>
#include <limits>

#include "backend/cpu/gemm/gatherer.hpp"
#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {
namespace {

using kernel::divide_up;
using kernel::round_up;

constexpr double multiply_add_latency = 4;
/// What a step of a dot product takes longer if both factors come from the second-level cache.
constexpr double uncached_dot_cycles = 0.2;
/// To widen a vector of 8-bit or 4-bit numbers, which `narrow_dot` does again for each strip.
constexpr double widen_cycles = 1.5;
constexpr double sum_lanes_cycles = 6;
/// To clear, load and store a vector of partial sums.
constexpr double partial_sums_cycles = 3;
constexpr double read_cycles_per_byte = 0.05;
/// To memory that stays in the first-level cache.
constexpr double near_copy_cycles_per_byte = 0.1;
constexpr double copy_cycles_per_byte = 0.2;
constexpr double transpose_cycles_per_byte = 0.25;
constexpr double gather_cycles = 2;
constexpr double start_tile_cycles = 500;
/// Less work than this is done before another thread would have started on it.
constexpr double wake_thread_cycles = 10'000;

/// Cycles to pack one word of a factor.
double pack_cycles(const Multiplier& multiplier, const Matrix& factor) {
    if (factor.column_stride == 1) {
        return copy_cycles_per_byte * multiplier.word_bytes;
    }
    return factor.row_stride == 1 ? transpose_cycles_per_byte * multiplier.word_bytes
                                  : gather_cycles * multiplier.word_depth;
}

/// Cycles to fetch one word of A or of B transposed, if `packing` is what a plain matrix would take.
double fetch_cycles(const Multiplier& multiplier, const Factor& factor, bool into_rows, double packing) {
    if (!factor.is_gathered()) {
        return packing;
    }
    return factor.gathered.by->cycles_per_element() * multiplier.word_depth +
           (into_rows && gathers_words(multiplier, factor) ? 0 : packing);
}

/// Cycles in the micro-kernel for each row of a tile.
double row_cycles(const Blocking& blocking, std::int64_t rows, std::int64_t columns) {
    const Multiplier& multiplier = *blocking.multiplier;
    const std::int64_t k = multiplier.words(blocking.slice_depth);
    const auto blocks = static_cast<double>(divide_up(blocking.slice_depth, blocking.depth));
    if (blocking.variant.method == Method::dot) {
        const auto steps = static_cast<double>(divide_up<std::int64_t>(k, multiplier.lanes));
        const double again = blocking.narrow_dot ? widen_cycles / multiplier.dot.rows : uncached_dot_cycles;
        const double step_cycles = multiplier.step_cycles + (rows <= multiplier.dot.rows ? 0 : again);
        return static_cast<double>(columns) * (steps * step_cycles + blocks * sum_lanes_cycles);
    }
    const auto vectors = divide_up<std::int64_t>(columns, multiplier.lanes);
    const std::int64_t edge = vectors % (multiplier.packed.columns / multiplier.lanes);
    // A tile one vector wide has too few sums to hide the latency of each.
    const double stall =
        edge == 1 ? multiply_add_latency / multiplier.packed.rows - multiplier.step_cycles : 0;
    const double step_cycles = static_cast<double>(vectors) * multiplier.step_cycles + std::max(stall, 0.0);
    return step_cycles * static_cast<double>(k) + blocks * static_cast<double>(vectors) * partial_sums_cycles;
}

/// Cycles for a tile over one slice of K.
double tile_cycles(const Blocking& blocking, const Workload& workload, std::int64_t rows,
                   std::int64_t columns) {
    const Multiplier& multiplier = *blocking.multiplier;
    const auto& [a, b] = workload.factors;
    const Method method = blocking.variant.method;
    const double read = read_cycles_per_byte * multiplier.word_bytes;
    const double thin = blocking.packs_b ? near_copy_cycles_per_byte * multiplier.word_bytes
                                         : read_cycles_per_byte * size_in_bits(b.matrix.dtype) / 8;
    const double fetch_a = fetch_cycles(
        multiplier, a, true, packs_a(blocking, columns) ? pack_cycles(multiplier, a.matrix) : read);
    const double fetch_b = fetch_cycles(multiplier, transposed(b), method == Method::dot,
                                        method == Method::packed ? pack_cycles(multiplier, b.matrix) : thin);
    // Transposed sums are turned and copied on their way out.
    const double finish = blocking.variant.transposed
                              ? (transpose_cycles_per_byte + copy_cycles_per_byte) * multiplier.word_bytes
                              : read;
    const auto height = static_cast<double>(rows);
    const auto width = static_cast<double>(columns);
    const auto padded_height = static_cast<double>(round_up<std::int64_t>(rows, multiplier.granule));
    const auto depth = static_cast<double>(multiplier.words(blocking.slice_depth));
    return workload.products * (padded_height * row_cycles(blocking, rows, columns) +
                                height * width * finish + depth * (height * fetch_a + width * fetch_b));
}

double total_cycles(const Blocking& blocking, const Workload& workload) {
    return tile_cycles(blocking, workload, workload.m(), workload.n()) *
           static_cast<double>(blocking.slices * workload.matrices);
}

/// Enough to hide the start of a task, and few enough that all threads still end at about the same time.
std::int64_t count_tiles_per_task(double cycles_per_tile, std::int64_t rounds) {
    constexpr std::int64_t least_tasks_per_thread = 8;
    const auto enough = static_cast<std::int64_t>(wake_thread_cycles / (cycles_per_tile + start_tile_cycles));
    return std::max<std::int64_t>(std::min(enough, rounds / least_tasks_per_thread), 1);
}

} // namespace

std::int64_t threads_worth_waking(double cycles, int most_threads) {
    return static_cast<std::int64_t>(std::clamp<double>(cycles / wake_thread_cycles, 1, most_threads));
}

double estimate_seconds(const Blocking& blocking, const Workload& workload) {
    return total_cycles(blocking, workload) / cycles_per_second;
}

Split choose_split(const Blocking& blocking, const Workload& workload, int most_threads) {
    const Multiplier& multiplier = *blocking.multiplier;
    const std::int64_t m = workload.m();
    const std::int64_t n = workload.n();
    const std::int64_t strip_rows = micro_kernel(multiplier, blocking.variant.method).rows;
    const std::int64_t buffer_words = most_buffer_bytes / multiplier.word_bytes;
    const std::int64_t threads = threads_worth_waking(
        total_cycles(blocking, workload) + start_tile_cycles * static_cast<double>(workload.matrices),
        most_threads);

    const std::int64_t fewest_across = divide_up(n, std::max(widest_tile, blocking.columns));
    Split best;
    double best_cycles = std::numeric_limits<double>::infinity();
    for (std::int64_t parts = fewest_across; parts < fewest_across + threads; ++parts) {
        // In whole cache lines, which threads side by side then do not share in an aligned D.
        const std::int64_t columns = round_up(divide_up(n, parts), multiplier.line_words());
        const std::int64_t across = divide_up(n, columns);
        const std::int64_t tasks_across = across * blocking.slices * workload.matrices;
        const std::int64_t highest =
            buffer_words /
            std::max(columns, packs_a(blocking, columns) ? multiplier.words(blocking.depth) : 0);
        // As many tiles down as fit in the rounds that the fewest would take.
        const std::int64_t rounds = divide_up(divide_up(m, highest) * tasks_across, threads);
        const std::int64_t rows =
            std::min(m, round_up(divide_up(m, rounds * threads / tasks_across), strip_rows));
        const double each = tile_cycles(blocking, workload, rows, std::min(columns, n));
        if (const double cycles = static_cast<double>(rounds) * each; cycles < best_cycles) {
            best_cycles = cycles;
            best = {rows, columns, count_tiles_per_task(each, rounds),
                    static_cast<int>(std::min(threads, divide_up(m, rows) * tasks_across))};
        }
    }
    return best;
}

} // namespace tilework::detail::cpu
