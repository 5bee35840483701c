// The outputs and operands of an epilogue whose rows have no one stride.
#pragma once

#include <optional>
#include <vector>

#include "core/program.hpp"
#include "tilework/kernel/tile/folded_view.hpp"

namespace tilework::detail {

/// A matrix with a fold has, as its row stride, the greatest common divisor of the fold's strides. That tells
/// its alignment, and whether its rows or its columns are the closer.
struct Folding {
    std::optional<kernel::Fold> d;
    /// One for each of the program's.
    std::vector<std::optional<kernel::Fold>> operands;
};

inline bool folds_output(const Program& program) {
    return program.folding && program.folding->d;
}

inline bool folds_operand(const Program& program, std::size_t index) {
    return program.folding && program.folding->operands[index];
}

} // namespace tilework::detail
