// Cuts the outputs of a batch, or of groups, into numbered tiles.
#pragma once

#include <cstdint>
#include <vector>

#include "ops/gemm/problem.hpp"

namespace tilework::detail::cpu {

/// A place in D.
struct Position {
    std::int64_t batch = 0;
    std::int64_t row = 0;
    std::int64_t column = 0;
};

struct Extent {
    std::int64_t rows = 0;
    std::int64_t columns = 0;
};

struct Range {
    std::int64_t begin = 0;
    std::int64_t end = 0;

    [[nodiscard]] std::int64_t size() const { return end - begin; }
};

/// A tile of D, and the part of K that it sums.
struct TileRange {
    Position start;
    Extent extent;
    Range k;
};

/// The range of M or K that a group has; without groups, all of K. Offsets may change after a plan has
/// checked them, so they are clamped.
Range group_range(const GemmProblem& problem, std::int64_t group);

class Tiling {
public:
    Tiling(const GemmProblem& problem, Extent tile);

    [[nodiscard]] std::int64_t size() const { return bands_ * across_; }
    [[nodiscard]] TileRange operator[](std::int64_t index) const;

private:
    /// Adds a band of tiles for every `tile_.rows` of the rows.
    void list_bands(std::int64_t group, Range rows, Range k);

    const GemmProblem& problem_;
    Extent tile_;
    std::int64_t across_;
    /// Rows of tiles, in all matrices.
    std::int64_t bands_;
    /// The first tile of each band, where groups along M make them uneven.
    std::vector<TileRange> listed_;
};

} // namespace tilework::detail::cpu
