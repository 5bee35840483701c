// What the back ends of real GPUs share: given the GPU, their candidates are the same.
#pragma once

#include "backend/gpu/attention/candidates.hpp"
#include "backend/gpu/conv/candidates.hpp"
#include "backend/gpu/distance/candidates.hpp"
#include "backend/gpu/gemm/candidates.hpp"
#include "backend/gpu/rows.hpp"

namespace tilework::detail::gpu {

class GpuBackend : public Backend {
public:
    [[nodiscard]] std::vector<GemmCandidate> gemm_candidates(int device,
                                                             const GemmProblem& problem) const final {
        return gpu::gemm_candidates(gpu_of(device), problem);
    }

    [[nodiscard]] std::vector<DistanceCandidate>
    distance_candidates(int device, const DistanceProblem& problem) const final {
        return gpu::distance_candidates(gpu_of(device), problem);
    }

    [[nodiscard]] std::vector<ConvCandidate> conv_candidates(int device,
                                                             const ConvProblem& problem) const final {
        return gpu::conv_candidates(gpu_of(device), problem);
    }

    [[nodiscard]] std::vector<RowCandidate> row_candidates(int device,
                                                           const RowProblem& problem) const final {
        return gpu::row_candidates(gpu_of(device), problem);
    }

    [[nodiscard]] std::vector<AttentionCandidate>
    attention_candidates(int device, const AttentionProblem& problem) const final {
        return gpu::attention_candidates(gpu_of(device), problem);
    }

private:
    /// Throws Unsupported for a GPU that no target serves.
    [[nodiscard]] virtual Gpu gpu_of(int device) const = 0;
};

} // namespace tilework::detail::gpu
