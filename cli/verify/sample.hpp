// Chooses which indices of an axis to verify when all of them would take too long.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilework::cli {

using Indices = std::vector<std::int64_t>;

/// `count` of the indices below `extent`, ascending: a run at each end, where tiles are partial, and one at
/// random from each equal stretch between, so that no position within a tile is always missed.
Indices sample_indices(std::int64_t extent, std::int64_t count);

/// The elements where these rows and columns meet.
struct SampleGrid {
    Indices rows;
    Indices columns;
    std::string coverage;
};

/// All of an m×n matrix, or a sample of at most `affordable` elements.
SampleGrid choose_grid(std::int64_t m, std::int64_t n, std::int64_t affordable);

} // namespace tilework::cli
