// What the kernels of all operators do around their launches on a GPU.
#pragma once

#include "backend/backend.hpp"
#include "backend/gpu/arguments.hpp"

namespace tilework::detail::gpu {

/// Makes the device current and finds a workspace.
template <class Problem>
class GpuKernel : public KernelFor<Problem> {
public:
    void run(const Problem& problem, Stream stream, void* workspace) const final {
        // A kernel that fails to compile must do so before any has run.
        this->prepare();
        const std::shared_ptr<void> scope = gpu_.runtime->enter(gpu_.device);
        std::shared_ptr<void> pooled;
        if (workspace == nullptr && this->workspace_bytes > 0) {
            pooled = gpu_.runtime->scratch(gpu_.device, this->workspace_bytes, stream);
            workspace = pooled.get();
        }
        launch(problem, {stream, workspace});
    }

protected:
    explicit GpuKernel(const Gpu& gpu) : gpu_(gpu) { this->target = gpu.target->name; }

    virtual void launch(const Problem& problem, const Run& run) const = 0;

    Gpu gpu_;
    WorkspaceLayout layout_;
};

} // namespace tilework::detail::gpu
