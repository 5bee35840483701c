// What one thread does of attention: some of the queries and keys that belong to one key head.
#pragma once

#include "backend/cpu/routines.hpp"
#include "ops/attention/problem.hpp"

namespace tilework::detail::cpu {

struct Sequence {
    /// The item of the batch, or the row of the page table.
    std::int64_t batch = 0;
    std::int64_t start = 0;
    int length = 0;
};

struct AttentionTask {
    Sequence queries;
    Sequence keys;
    std::int64_t key_head = 0;
    /// A row is a position's query in one of the group's heads, and the heads count fastest.
    std::int64_t first_row = 0;
    std::int64_t end_row = 0;
    /// Whether it writes the output or the gradient of those rows.
    bool writes_rows = true;
    /// The keys whose gradients it writes. Unless it writes rows too, it looks at no others.
    kernel::Interval written_keys = {};
};

/// The vector code, and the sizes that a call's tasks share.
struct AttentionSetting {
    const AttentionProblem& problem;
    const Multiplier& multiplier;
    const Arithmetic& arithmetic;
    /// Of a block.
    std::int64_t rows;
    int keys;
    /// The most keys whose gradients one task writes.
    std::int64_t written_keys;
    /// With few rows, keys and values are multiplied where they lie.
    bool packs;
};

/// For each thread.
std::size_t attention_scratch_bytes(const AttentionSetting& setting);

void run_task(const AttentionSetting& setting, const AttentionTask& task, std::byte* scratch);

} // namespace tilework::detail::cpu
