// Who holds each element of an instruction's operands, ready to be printed or drawn.
#pragma once

#include <string>
#include <vector>

#include "tilework/dtype.hpp"
#include "tilework/kernel/targets.hpp"

namespace tilework::cli {

struct Holder {
    /// The first, where several lanes hold the element.
    int lane = 0;
    /// "r3"; "r3.l" and "r3.h" for the halves of a register; "r3.0" to "r3.3" for its bytes.
    std::string place;
};

struct Grid {
    /// "A, M×K"
    std::string title;
    /// By row, then by column.
    std::vector<std::vector<Holder>> holders;

    [[nodiscard]] int rows() const { return static_cast<int>(holders.size()); }
    [[nodiscard]] int columns() const {
        return holders.empty() ? 0 : static_cast<int>(holders.front().size());
    }
};

struct Diagram {
    /// As plans spell it.
    std::string instruction;
    int lanes = 0;
    std::vector<std::string> notes = {};
    /// A and B have no rows if the instruction reads them from shared memory.
    Grid a = {};
    Grid b = {};
    Grid accumulator = {};
};

/// One for each atom that the target's kernels multiply this type with, the best first.
std::vector<Diagram> diagrams_of(const kernel::Target& target, DType dtype);

} // namespace tilework::cli
