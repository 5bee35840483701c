// Looks targets up in the table, and plans for those whose GPU is absent.
#include <array>

#include "backend/backend.hpp"
#include "backend/gpu/attention/candidates.hpp"
#include "backend/gpu/conv/candidates.hpp"
#include "backend/gpu/distance/candidates.hpp"
#include "backend/gpu/gemm/candidates.hpp"
#include "backend/gpu/instructions.hpp"
#include "backend/gpu/rows.hpp"
#include "core/lines.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework {
namespace {

using detail::text;

// In the order of the enum.
constexpr std::array fp8_names = {"none", "ocp", "fnuz"};

/// As in "sm_90a", or "sm_90a:114" for so many multiprocessors.
detail::gpu::Gpu typical_gpu(std::string_view name) {
    const kernel::Target& target = detail::find_target(name.substr(0, name.find(':')));
    const bool nvidia = target.family.vendor == kernel::Vendor::nvidia;
    detail::gpu::Gpu gpu{.target = &target,
                         .runtime = nvidia ? &detail::gpu::cuda_runtime() : &detail::gpu::hip_runtime()};
    if (name != target.name) {
        // A cluster needs two.
        constexpr detail::Range processors{2, 1024};
        gpu.processors =
            static_cast<int>(detail::read_number(text("the number of multiprocessors of ", target.name),
                                                 name.substr(name.find(':') + 1), processors));
    }
    return gpu;
}

} // namespace

std::vector<TargetInfo> targets() {
    std::vector<TargetInfo> rows;
    for (const kernel::Target& target : kernel::targets) {
        rows.push_back(
            {.name = target.name,
             .family = target.family.name,
             .wave_size = target.family.wave_size,
             .shared_memory_bytes = target.shared_memory_bytes,
             .instruction = std::string(detail::gpu::kind_name(target.instructions.f16)),
             .fp8 = fp8_names.at(static_cast<std::size_t>(target.fp8)),
             .oldest_compiler = target.family.vendor == kernel::Vendor::nvidia
                                    ? text("CUDA ", target.oldest_cuda / 100, ".", target.oldest_cuda % 100)
                                    : text("LLVM ", target.oldest_llvm)});
    }
    return rows;
}

const kernel::Target& detail::find_target(std::string_view name) {
    std::string known;
    for (const kernel::Target& target : kernel::targets) {
        if (name == target.name) {
            return target;
        }
        known += known.empty() ? "" : ", ";
        known += target.name;
    }
    throw InvalidArgument(text("unknown target '", name, "'; the targets are ", known));
}

std::vector<detail::GemmCandidate> detail::gemm_candidates_for_target(std::string_view name,
                                                                      const GemmProblem& problem) {
    return gpu::gemm_candidates(typical_gpu(name), problem);
}

std::vector<detail::DistanceCandidate>
detail::distance_candidates_for_target(std::string_view name, const DistanceProblem& problem) {
    return gpu::distance_candidates(typical_gpu(name), problem);
}

std::vector<detail::ConvCandidate> detail::conv_candidates_for_target(std::string_view name,
                                                                      const ConvProblem& problem) {
    return gpu::conv_candidates(typical_gpu(name), problem);
}

std::vector<detail::RowCandidate> detail::row_candidates_for_target(std::string_view name,
                                                                    const RowProblem& problem) {
    return gpu::row_candidates(typical_gpu(name), problem);
}

std::vector<detail::AttentionCandidate>
detail::attention_candidates_for_target(std::string_view name, const AttentionProblem& problem) {
    return gpu::attention_candidates(typical_gpu(name), problem);
}

} // namespace tilework
