// One launch of an attention kernel: its shape, and how its work is cut.
#pragma once

#include <string>

#include "backend/gpu/runtime.hpp"
#include "ops/attention/problem.hpp"
#include "tilework/kernel/attention/arguments.hpp"

namespace tilework::detail::gpu {

struct AttentionLaunch {
    kernel::AttentionShape shape;
    std::int64_t sharers = 1;
    std::int64_t splits = 1;
    bool paired = false;
    std::int64_t slots = 0;
    std::int64_t heads = 0;
    /// Of pieces of work. Past `most_attention_work` the launch is refused.
    std::int64_t count = 0;
    std::int64_t blocks = 0;
    /// The cost model's estimate.
    double seconds = 0;
};

inline constexpr std::int64_t most_attention_work = 1 << 30;

/// If it `splits` the stream, that is into the number of pieces, two or more, that the cost model prefers.
AttentionLaunch cut_for(const Gpu& gpu, const AttentionProblem& problem, const kernel::AttentionShape& shape,
                        bool splits);

/// Whether the rows of q, k, v, the output and their gradients are all whole, aligned vectors, and those of
/// a mask contiguous.
bool has_vector_rows(const AttentionProblem& problem);

/// Why TMA cannot load the problem's tensors; empty if it can.
std::string tma_obstacle(const AttentionProblem& problem);

/// The Hopper loop's shapes for a pass, with the likeliest winner first.
std::vector<kernel::AttentionShape> hopper_shapes(const Gpu& gpu, const AttentionProblem& problem,
                                                  kernel::AttentionPass pass);

/// The fragment loop's, from the tallest.
std::vector<kernel::AttentionShape> fragment_shapes(const Gpu& gpu, const AttentionProblem& problem,
                                                    kernel::AttentionPass pass,
                                                    kernel::Instruction instruction);

} // namespace tilework::detail::gpu
