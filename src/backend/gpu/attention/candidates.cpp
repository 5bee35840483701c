// Names each instruction's shapes, and says why one cannot run.
#include "backend/gpu/attention/candidates.hpp"

#include <algorithm>

#include "backend/gpu/attention/kernels.hpp"
#include "backend/gpu/instructions.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::AttentionPass;
using kernel::AttentionShape;
using kernel::Instruction;

constexpr std::int64_t widest_head = 256;

std::string name_of(const AttentionLaunch& launch) {
    const AttentionShape& shape = launch.shape;
    constexpr std::array passes = {"_", "_queries_", "_keys_"};
    return text(passes.at(static_cast<std::size_t>(shape.pass)), shape.rows, "x", shape.block,
                shape.overlaps ? "_overlapped" : "", shape.takes_turns ? "_turns" : "",
                launch.splits > 1 ? text("_split", launch.splits) : "");
}

std::string refusal_of(const AttentionProblem& problem) {
    if (size_in_bits(problem.q.dtype) != 16) {
        return text("q is ", name(problem.q.dtype), ", and GPUs take f16 and bf16");
    }
    if (const auto size = std::max(problem.q.extents[column_axis], problem.v.extents[column_axis]);
        size > widest_head) {
        return text("the head size is ", size, ", and GPUs take up to ", widest_head);
    }
    if (problem.sequences > kernel::longest_sequence ||
        (problem.gradients && problem.queries() * problem.group() > most_attention_work)) {
        return "it has more sequences, or more queries for each key, than a kernel counts";
    }
    return "";
}

/// The sets of launches that one instruction offers.
std::vector<std::vector<AttentionLaunch>> launches_of(const Gpu& gpu, const AttentionProblem& problem,
                                                      Instruction instruction) {
    const auto cut_each = [&](AttentionPass pass, bool splits) {
        std::vector<AttentionLaunch> launches;
        for (const AttentionShape& shape : instruction == Instruction::wgmma
                                               ? hopper_shapes(gpu, problem, pass)
                                               : fragment_shapes(gpu, problem, pass, instruction)) {
            launches.push_back(cut_for(gpu, problem, shape, splits));
        }
        return launches;
    };
    std::vector<std::vector<AttentionLaunch>> sets;
    if (!problem.gradients) {
        for (const bool splits : {false, true}) {
            for (const AttentionLaunch& launch : cut_each(AttentionPass::forward, splits)) {
                sets.push_back({launch});
            }
        }
        return sets;
    }
    const auto of_keys = cut_each(AttentionPass::keys, false);
    for (const AttentionLaunch& first : cut_each(AttentionPass::queries, false)) {
        for (const AttentionLaunch& second : of_keys) {
            sets.push_back({first, second});
        }
    }
    return sets;
}

AttentionCandidate candidate_of(const Gpu& gpu, const AttentionProblem& problem,
                                const std::vector<AttentionLaunch>& launches, const std::string& note) {
    AttentionCandidate candidate{.name = text("attention_", enumerator(launches.front().shape.instruction)),
                                 .make = [gpu, &problem, launches, note] {
                                     return make_attention_kernel(gpu, problem, launches, note);
                                 }};
    for (const AttentionLaunch& launch : launches) {
        candidate.name += name_of(launch);
        candidate.seconds += launch.seconds;
        if (launch.count > most_attention_work ||
            (launch.splits > 1 && merge_work(problem) > most_attention_work)) {
            candidate.refusal = text("it has more than ", most_attention_work, " pieces of work");
        }
    }
    return candidate;
}

} // namespace

std::vector<AttentionCandidate> attention_candidates(const Gpu& gpu, const AttentionProblem& problem) {
    if (std::string refusal = refusal_of(problem); !refusal.empty()) {
        return {AttentionCandidate{.name = "attention", .refusal = std::move(refusal)}};
    }
    const Instruction best = best_instruction(*gpu.target, problem.q.dtype);
    std::vector<Instruction> instructions = {best};
    if (best == Instruction::wgmma || best == Instruction::dot2_dpp8) {
        instructions.push_back(best == Instruction::wgmma ? Instruction::mma_sync : Instruction::fma);
    }
    std::vector<AttentionCandidate> candidates;
    std::string note;
    for (const Instruction instruction : instructions) {
        const std::string obstacle = instruction == Instruction::wgmma
                                         ? tma_obstacle(problem)
                                         : gpu.runtime->obstacle(instruction, *gpu.target);
        if (!obstacle.empty()) {
            candidates.push_back({.name = text("attention_", enumerator(instruction)), .refusal = obstacle});
            note = text(kind_name(instruction), " is not used: ", obstacle);
            continue;
        }
        for (const auto& launches : launches_of(gpu, problem, instruction)) {
            candidates.push_back(candidate_of(gpu, problem, launches, note));
            // mma.sync is Hopper's first choice for tiles that would leave most of wgmma's rows empty.
            candidates.back().second_choice = instruction == Instruction::fma && instruction != best;
        }
    }
    return candidates;
}

} // namespace tilework::detail::gpu
