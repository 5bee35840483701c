// Converts and finishes parts of grids with the routines for matrices.
#pragma once

#include <span>
#include <vector>

#include "backend/cpu/gemm/epilogue.hpp"
#include "ops/conv/problem.hpp"

namespace tilework::detail::cpu {

/// A place in a grid, or the extents of a part.
using GridIndex = std::array<std::int64_t, Grid::rank>;

/// The part that starts at `first`. Unlike a slice, it keeps the strides of axes that have one element.
Grid box(Grid grid, const GridIndex& first, const GridIndex& extents);

/// Converts `from` into the memory of `to`, whose stride along `lane_axis` is 1. Along that axis it goes on
/// with zeros up to a whole vector.
void load_box(const Arithmetic& arithmetic, const Grid& from, const Grid& to, std::size_t lane_axis);

/// For the cost model: what `load_box` takes, and about what finishing takes the other way.
double moving_cycles(const Arithmetic& arithmetic, const Grid& from, const Grid& to, std::size_t lane_axis);

/// A problem's epilogue, for one thread. Only making it allocates.
class BoxEpilogue {
public:
    /// `arithmetic` is that of `program`, and the scratch is an Epilogue's.
    BoxEpilogue(const Arithmetic& arithmetic, Program program, const ConvProblem& problem,
                std::byte* scratch);
    /// Its epilogue refers to its members.
    BoxEpilogue(const BoxEpilogue&) = delete;
    BoxEpilogue& operator=(const BoxEpilogue&) = delete;

    /// Finishes the part of the output that starts at `first` and has the extents of the sums.
    void finish(const Grid& sums, const GridIndex& first);

private:
    const ConvProblem& problem_;
    /// Its operands, and `d_`, are moved from matrix to matrix.
    Program program_;
    Matrix d_;
    Epilogue epilogue_;
    /// The parts of the output, the sums and the operands.
    std::vector<Grid> parts_;
};

} // namespace tilework::detail::cpu
