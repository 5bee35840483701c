// Launches one pass of attention.
#pragma once

#include "backend/gpu/attention/config.hpp"
#include "backend/gpu/function.hpp"

namespace tilework::detail::gpu {

kernel::HeadView head_view(const std::optional<Grid>& grid);

class AttentionPassKernel {
public:
    AttentionPassKernel(const Gpu& gpu, const AttentionProblem& problem, const AttentionLaunch& launch);

    void prepare() const { function_.prepare(); }
    [[nodiscard]] CompiledKernel compile() const { return function_.compile(shape_); }

    /// The gradients' passes share `statistics`, whose rows are a QueryStatistics each.
    void run(const AttentionProblem& problem, const std::optional<Grid>& statistics, Stream stream) const;

private:
    Gpu gpu_;
    AttentionLaunch launch_;
    LaunchShape shape_;
    Function function_;
};

} // namespace tilework::detail::gpu
