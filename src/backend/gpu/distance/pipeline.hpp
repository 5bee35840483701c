// A distance's kernel is several launches in a row. This keeps them, and what their sources share.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/gpu/function.hpp"
#include "backend/gpu/gpu_kernel.hpp"
#include "tilework/kernel/ops/distance_arguments.hpp"

namespace tilework::detail::gpu {

/// One launch that is not a GEMM.
class Pass final : public Kernel {
public:
    Pass(Source source, const Gpu& gpu, LaunchShape largest)
        : function_(std::move(source), gpu), largest_(largest) {}

    void prepare() const override { function_.prepare(); }
    [[nodiscard]] std::vector<CompiledKernel> compile() const override {
        return {function_.compile(largest_)};
    }

    /// With at most the blocks that it was made for.
    template <class... Arguments>
    void launch(std::int64_t blocks, const Run& run, const Arguments&... arguments) const {
        LaunchShape shape = largest_;
        shape.blocks = static_cast<unsigned>(std::min<std::int64_t>(blocks, shape.blocks));
        function_.launch(shape, run.stream, {argument(arguments)...});
    }

private:
    Function function_;
    LaunchShape largest_;
};

class Pipeline : public GpuKernel<DistanceProblem> {
public:
    void prepare() const final;
    [[nodiscard]] std::vector<CompiledKernel> compile() const final;

    [[nodiscard]] const Gpu& gpu() const { return gpu_; }

    /// Gives the offset of so many bytes of the workspace.
    std::size_t reserve(std::int64_t bytes);

    /// Both add the next launches, which live as long as the pipeline.
    const Pass& add(Source source, LaunchShape largest);
    const GemmKernel& add(std::shared_ptr<const GemmKernel> product);

protected:
    using GpuKernel::GpuKernel;

private:
    std::vector<std::shared_ptr<const Kernel>> steps_;
};

/// As the kernel headers spell a map, the problem's Formula, and the Row that reads its matrices.
std::string map_name(kernel::RowMap map);
std::string formula_text(const DistanceProblem& problem);
std::string row_type(const DistanceProblem& problem);

inline kernel::RowPair row_pair(const DistanceProblem& problem) {
    return {view_of(problem.x), view_of(problem.y), problem.p};
}

/// The extent to plan for, with the fewest equal parts of at most about `most`. It ends as far from a whole
/// vector as the last part does, so that no kernel is chosen that would go past that end.
std::int64_t part_extent(std::int64_t extent, std::int64_t most);

/// That of the next part, with so many rows `left`. All but the last keep their rows' alignment.
std::int64_t next_extent(std::int64_t left, std::int64_t largest);

} // namespace tilework::detail::gpu
