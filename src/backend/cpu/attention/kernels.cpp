// Cuts attention into tasks, and shares them among threads.
#include "backend/cpu/attention/kernels.hpp"

#include <algorithm>

#include "backend/cpu/attention/task.hpp"
#include "backend/cpu/gemm/blocking.hpp"
#include "backend/cpu/gemm/cost.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/cpu/threads.hpp"
#include "core/text.hpp"

namespace tilework::detail::cpu {
namespace {

/// A block of keys is packed once for this many rows, and it and its values stay in the second-level cache.
constexpr std::int64_t block_rows = 258;
constexpr int block_keys = 256;
/// With no more rows than these, packing would cost more than it saves.
constexpr std::int64_t few_rows = 8;

enum class Scheme : std::uint8_t {
    packed,
    in_place,
    /// A task makes all three gradients of a key head, in five products.
    one_pass,
    /// Tasks make a block of either dQ, or dK and dV, in seven products between them.
    two_passes
};

/// Positions before the first packed sequence and after the last have the indices −1 and `count`.
Sequence sequence_of(const std::optional<Grid>& bounds, bool packed, std::int64_t positions,
                     std::int64_t count, std::int64_t index) {
    const bool exists = index >= 0 && index < count;
    if (!bounds || (!packed && !exists)) {
        return {exists ? index : 0, 0, exists ? static_cast<int>(positions) : 0};
    }
    const std::int64_t start = index < 0 ? 0 : integer_at(*bounds, index);
    const std::int64_t end = index < count ? integer_at(*bounds, index + 1) : positions;
    return {packed ? 0 : index, packed ? start : 0, static_cast<int>(end - start)};
}

class TaskList {
public:
    TaskList(const AttentionProblem& problem, Scheme scheme) : problem_(problem), scheme_(scheme) {
        const std::int64_t count = problem.sequences;
        for (std::int64_t index = -1; index <= count; ++index) {
            const Sequence queries =
                sequence_of(problem.query_bounds, problem.packed_queries(), problem.queries(), count, index);
            const Sequence keys =
                sequence_of(problem.key_bounds, problem.packed_keys, problem.keys(), count, index);
            if (index >= 0 && index < count) {
                add(queries, keys);
            } else {
                add(queries, {});
                add({}, keys);
            }
        }
    }

    /// For the first key head. Within a sequence, those with most to see under a causal mask come first.
    std::vector<AttentionTask> tasks;
    std::int64_t most_rows = 0;
    std::int64_t most_written_keys = 0;
    double scores = 0;

private:
    void add(const Sequence& queries, const Sequence& keys) {
        const std::int64_t rows = queries.length * problem_.group();
        most_rows = std::max(most_rows, rows);
        scores += static_cast<double>(rows) * (keys.length + 1);
        const auto add_for_keys = [&](kernel::Interval written) {
            const bool is_whole = scheme_ == Scheme::one_pass;
            const kernel::Interval all{0, queries.length};
            const auto seeing = is_whole ? all
                                         : problem_.band.between(queries.length, keys.length)
                                               .transposed()
                                               .seen_by_any(written, all);
            // With the same blocks of rows, both schemes give the same bits.
            const std::int64_t first_row = seeing.begin * problem_.group() / block_rows * block_rows;
            tasks.push_back({queries, keys, 0, first_row, seeing.end * problem_.group(), is_whole, written});
            most_written_keys = std::max<std::int64_t>(most_written_keys, written.end - written.begin);
        };
        if (scheme_ == Scheme::one_pass) {
            if (rows > 0 || keys.length > 0) {
                add_for_keys({0, keys.length});
            }
            return;
        }
        for (int first = 0; scheme_ == Scheme::two_passes && first < keys.length; first += block_keys) {
            add_for_keys({first, std::min(first + block_keys, keys.length)});
        }
        for (std::int64_t first = kernel::round_up(rows, block_rows) - block_rows; first >= 0;
             first -= block_rows) {
            tasks.push_back({queries, keys, 0, first, std::min(first + block_rows, rows)});
        }
    }

    const AttentionProblem& problem_;
    Scheme scheme_;
};

class BlockedAttention final : public AttentionKernel {
public:
    BlockedAttention(const InstructionSet& set, const AttentionProblem& problem, Scheme scheme)
        : arithmetic_(
              find_arithmetic(set.base->arithmetic, problem.q.dtype == DType::f64 ? DType::f64 : DType::f32)),
          multiplier_(*std::ranges::find(set.base->multipliers, arithmetic_.dtype, &Multiplier::accumulator)),
          scheme_(scheme) {
        target = set.name;
        instruction = multiplier_.instruction;
        if (problem.q.dtype != arithmetic_.dtype) {
            notes.push_back(text(name(problem.q.dtype), " is widened to f32"));
        }
    }

    void run(const AttentionProblem& problem, Stream /*stream*/, void* /*workspace*/) const override {
        const TaskList list(problem, scheme_);
        const AttentionSetting setting{problem,
                                       multiplier_,
                                       arithmetic_,
                                       std::min(block_rows, list.most_rows),
                                       block_keys,
                                       list.most_written_keys,
                                       scheme_ != Scheme::in_place};
        const std::int64_t of_head = std::ssize(list.tasks);
        const std::int64_t tasks = of_head * problem.key_heads();
        const auto depth =
            static_cast<double>(problem.q.extents[column_axis] + problem.v.extents[column_axis]);
        const double cycles = list.scores * static_cast<double>(problem.key_heads()) *
                              (1 + depth * multiplier_.step_cycles / multiplier_.lanes);
        const auto threads = std::min(threads_worth_waking(cycles, available_threads()), tasks);
        const std::size_t bytes = attention_scratch_bytes(setting);
        std::byte* const scratch = thread_scratch(static_cast<std::size_t>(threads) * bytes);
        run_tasks(tasks, static_cast<int>(threads), [&](std::int64_t index, int thread) {
            AttentionTask task = list.tasks[static_cast<std::size_t>(index % of_head)];
            task.key_head = index / of_head;
            run_task(setting, task, scratch + static_cast<std::size_t>(thread) * bytes);
        });
    }

private:
    const Arithmetic& arithmetic_;
    const Multiplier& multiplier_;
    Scheme scheme_;
};

} // namespace

std::vector<AttentionCandidate> attention_candidates(const AttentionProblem& problem,
                                                     const InstructionSet& set) {
    const auto candidate = [&](const char* name, Scheme scheme, double cost, const char* refusal = "") {
        return AttentionCandidate{.name = text("cpu_", set.name, "_attention_", name),
                                  .refusal = refusal,
                                  .seconds = cost,
                                  .make = [&set, &problem, scheme] {
                                      return std::make_shared<BlockedAttention>(set, problem, scheme);
                                  }};
    };
    // Only the order of the costs counts.
    if (problem.gradients) {
        const std::int64_t heads = std::max<std::int64_t>(problem.sequences * problem.key_heads(), 1);
        const std::int64_t turns = kernel::round_up<std::int64_t>(heads, available_threads());
        const bool has_blocks = std::max(problem.queries() * problem.group(), problem.keys()) > block_rows;
        return {candidate("one_pass", Scheme::one_pass,
                          has_blocks ? 5.0 * static_cast<double>(turns) / static_cast<double>(heads) : 5),
                candidate("two_passes", Scheme::two_passes, 7)};
    }
    constexpr int widest_vector = 16;
    const bool lies_well = problem.k.strides[column_axis] == 1 && problem.v.strides[column_axis] == 1 &&
                           problem.v.extents[column_axis] % widest_vector == 0;
    const std::int64_t sequences = problem.packed_queries() ? problem.sequences : 1;
    return {candidate("packed", Scheme::packed, 1),
            candidate(
                "in_place", Scheme::in_place,
                problem.queries() * problem.group() <= few_rows * sequences ? 0 : 2,
                lies_well
                    ? ""
                    : "it needs contiguous keys, and contiguous values whose head size is a multiple of 16")};
}

} // namespace tilework::detail::cpu
