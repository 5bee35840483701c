// The memory-bound kernels before and after a GEMM's mainloop.
#pragma once

#include <cstddef>
#include <optional>

#include "backend/gpu/function.hpp"
#include "backend/gpu/gemm/mainloop.hpp"
#include "backend/gpu/gemm/outputs.hpp"
#include "tilework/kernel/schedule/stream_order.hpp"

namespace tilework::detail::gpu {

/// Converts an operand to a padded matrix in the workspace, whose rows are zeros up to a multiple of 16
/// bytes.
class RepackPass {
public:
    /// Of A, or else of B. `largest` is the problem's largest slab.
    RepackPass(const Gpu& gpu, const Mainloop& loop, bool is_a, const GemmProblem& largest,
               WorkspaceLayout& workspace);

    void prepare() const { function_.prepare(); }
    [[nodiscard]] CompiledKernel compile() const { return function_.compile(largest_shape_); }
    /// Gives the copy, as stored.
    [[nodiscard]] Matrix run(const GemmProblem& slab, const Run& run) const;

private:
    /// With K along its rows.
    [[nodiscard]] Matrix operand(const GemmProblem& slab) const;
    [[nodiscard]] std::optional<BlockScales> scales(const GemmProblem& slab) const;
    [[nodiscard]] Matrix copy_at(void* data, const GemmProblem& slab) const;
    [[nodiscard]] LaunchShape shape(const Matrix& copy) const;

    Gpu gpu_;
    const Route& route_;
    const OperandPath& path_;
    bool is_a_;
    std::size_t offset_;
    LaunchShape largest_shape_;
    Function function_;
};

/// Adds up partial sums and runs the epilogue.
class SumPass {
public:
    /// The sums are stream-K's if it `streams`, and otherwise split-K's.
    SumPass(const Gpu& gpu, const GemmProblem& largest, bool streams, WorkspaceLayout& workspace);

    void prepare() const;
    void compile(std::vector<CompiledKernel>& launches) const;
    /// `first` is the first of `count` padded batches that follow one another.
    void run(const GemmProblem& slab, const Matrix& first, int count, const Run& run) const;
    void run(const GemmProblem& problem, const kernel::StreamOrder& order, const Run& run) const;

private:
    [[nodiscard]] LaunchShape shape(const Matrix& d) const;

    template <class Parts>
    void launch(const Parts& parts, const LaunchShape& launch_shape, const GemmProblem& slab,
                const Run& run) const;

    Gpu gpu_;
    EpilogueConfig config_;
    LaunchShape largest_shape_;
    Function function_;
    Outputs outputs_;
};

} // namespace tilework::detail::gpu
