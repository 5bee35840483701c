// How a kernel runs an epilogue: its pieces, and the path of each operand and output.
#pragma once

#include <string>
#include <vector>

#include "core/program.hpp"
#include "tilework/kernel/epilogue/resources.hpp"

namespace tilework::detail::gpu {

/// How a kernel writes one of its outputs, if that is a matrix.
struct StorePath {
    bool by_tma = false;
    /// Otherwise these are ElementStore's arguments.
    bool rearranged = false;
    int run = 1;
    /// If the output is folded, a lane's rows differ only in its fastest digit.
    bool in_lines = false;
};

struct EpilogueConfig {
    /// The accumulator's.
    kernel::Layout layout;
    /// That run the epilogue in a block.
    int warps = 0;
    bool gated = false;
    /// The axis along which a gated accumulator has its two halves.
    kernel::Axis pairs = kernel::Axis::column;
    /// The output's rows are cut into groups.
    bool grouped = false;
    /// What a warp finishes at a time.
    int piece_registers = 0;
    /// Whether the epilogue is short enough to need no loop over its pieces.
    bool unrolled = false;
    /// For each of `outputs_of`.
    std::vector<StorePath> stores = {};
    /// Of one warp, for each store by TMA.
    int tma_buffer_bytes = 0;
    /// For each operand: whether it goes through shared memory.
    std::vector<bool> staged = {};
    int staged_bytes = 0;
    int staged_columns = kernel::usual_staged_columns;
    /// Of the top-k sink, if that takes the place of D.
    std::optional<kernel::NearestShape> nearest = std::nullopt;
    int key_bytes = 0;

    /// The output's part for one of the accumulator.
    [[nodiscard]] kernel::Coordinate output_of(kernel::Coordinate tile) const {
        return gated ? tile.halved(pairs) : tile;
    }
    [[nodiscard]] bool pairs_along(kernel::Axis axis) const { return gated && pairs == axis; }
    [[nodiscard]] kernel::Coordinate piece() const;
    [[nodiscard]] int shared_bytes() const;
};

/// D as a sink of the last step, and then the program's own.
std::vector<Sink> outputs_of(const Program& program, const Matrix& d);

/// The program that stores sums of this type as they are.
const Program& identity_program(DType sum);

} // namespace tilework::detail::gpu
