// Chooses which indices of an axis to verify when all of them would take too long.
#include "verify/sample.hpp"

#include <algorithm>

#include "arrays/elements.hpp"
#include "terminal/format.hpp"

namespace tilework::cli {

Indices sample_indices(std::int64_t extent, std::int64_t count) {
    constexpr std::int64_t longest_edge = 16;
    const std::int64_t edge = std::min(longest_edge, count / 2);
    const std::int64_t stretches = count - 2 * edge;
    const std::int64_t middle = extent - 2 * edge;

    Indices indices;
    std::int64_t next = 0;
    while (next < edge) {
        indices.push_back(next++);
    }
    for (std::int64_t stretch = 0; stretch < stretches; ++stretch) {
        const std::int64_t length = middle / stretches + (stretch < middle % stretches ? 1 : 0);
        const auto random = static_cast<std::int64_t>(scramble(static_cast<std::uint64_t>(stretch)) >> 1U);
        indices.push_back(next + random % length);
        next += length;
    }
    for (next = extent - edge; next < extent; ++next) {
        indices.push_back(next);
    }
    return indices;
}

SampleGrid choose_grid(std::int64_t m, std::int64_t n, std::int64_t affordable) {
    if (m == 0 || n == 0) {
        return {{}, {}, "all 0 elements"};
    }
    std::int64_t rows = m;
    std::int64_t columns = n;
    // The four corners stay, however much they cost.
    while (rows * columns > std::max<std::int64_t>(affordable, 4)) {
        std::int64_t& longer = rows > columns ? rows : columns;
        longer = (longer + 1) / 2;
    }
    return {sample_indices(m, rows), sample_indices(n, columns),
            rows * columns == m * n ? text("all ", m * n, " elements")
                                    : text("a sample of ", rows, " of ", m, " rows by ", columns, " of ", n,
                                           " columns with the edges")};
}

} // namespace tilework::cli
