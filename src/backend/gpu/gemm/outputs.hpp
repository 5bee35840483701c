// The host's side of a running epilogue: its arguments, and the kernels that complete its reductions.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "backend/gpu/arguments.hpp"
#include "backend/gpu/function.hpp"
#include "backend/gpu/gemm/epilogue_config.hpp"
#include "tilework/kernel/ops/pass_arguments.hpp"

namespace tilework::detail::gpu {

/// Of the pass that combines the rows of `partials`.
LaunchShape reduction_shape(const Gpu& gpu, const Matrix& partials);

class Outputs {
public:
    /// `d` has the largest slab's extents, and a launch has at most `most_blocks`.
    Outputs(const Gpu& gpu, EpilogueConfig config, const Program& program, const Matrix& d,
            unsigned most_blocks, WorkspaceLayout& workspace);

    void prepare() const;
    void compile(std::vector<CompiledKernel>& launches) const;

    /// The function's numbers, the operands' views, and each sink's argument.
    void add_arguments(ArgumentList& arguments, const Program& program, const Matrix& d,
                       const Run& run) const;
    /// Comes after a launch of `blocks`.
    void complete(const Program& program, unsigned blocks, const Run& run) const;

private:
    struct Reduction {
        Reduction(std::size_t index, std::size_t room, LaunchShape shape, Source source, const Gpu& gpu)
            : sink(index), offset(room), largest(shape), function(std::move(source), gpu) {}

        std::size_t sink;
        std::size_t offset;
        LaunchShape largest;
        Function function;
    };

    /// A column for each result, and a layer for each matrix.
    [[nodiscard]] Matrix partials_of(const Sink& sink, unsigned blocks, void* data) const;
    void add_store(ArgumentList& arguments, const StorePath& path, const Matrix& matrix) const;

    Gpu gpu_;
    EpilogueConfig config_;
    kernel::Coordinate piece_;
    DType real_;
    /// A Function cannot move.
    std::deque<Reduction> reductions_;
};

} // namespace tilework::detail::gpu
