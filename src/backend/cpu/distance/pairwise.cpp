// Finishes each strip of sums in cache, and then repairs the entries of the tile that cancelled.
//
// They are left as NaN. Each group of columns in a row is repaired entry by entry if it has few of them, and
// else as a whole by the direct micro-kernel. Tiles hold whole groups, so the bits do not depend on them.
#include "backend/cpu/distance/pairwise.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backend/cpu/distance/exact.hpp"
#include "backend/cpu/distance/pass.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/cpu/threads.hpp"

namespace tilework::detail::cpu {
namespace {

using kernel::divide_up;
using kernel::round_up;

constexpr std::int64_t group_columns = 64;
/// So many single entries cost about as much as the whole group.
constexpr int many_cancelled = 8;
constexpr std::int64_t longest_side = 2048;
/// A bit for each group in a row of a tile.
using GroupBits = std::uint32_t;
static_assert(longest_side <= group_columns * std::numeric_limits<GroupBits>::digits);

kernel::Ending ending_of(const Pass& pass) {
    const kernel::Formula formula = pass.problem.formula();
    if (pass.recipe.form == KeyForm::angle) {
        return kernel::Ending::none;
    }
    // Empty rows have no direction, and the mean of no pairs is NaN.
    return formula.is_angular() && pass.problem.k() == 0 ? kernel::Ending::mean : formula.ending;
}

/// Writes the distances of a tile, in the groups that it is given for each row, or else in all.
class Writer final : public Consumer {
public:
    Writer(const PassWorker& worker, Position tile, GroupBits* groups, bool repairs)
        : worker_(worker), pass_(worker.pass()), d_(pass_.problem.distances), tile_(tile), groups_(groups),
          repairs_(repairs),
          arithmetic_(find_arithmetic(pass_.recipe.blocking.arithmetic, pass_.recipe.real())),
          completion_{ending_of(pass_), static_cast<double>(pass_.problem.k()), pass_.problem.p,
                      pass_.problem.tolerance()} {}

    [[nodiscard]] Rows direct_output(DType /*accumulator*/, Position start) const override {
        if (repairs_ || d_.dtype != arithmetic_.dtype || d_.column_stride != 1) {
            return {};
        }
        return {block(d_, start.row, start.column, 1, 1).data, d_.row_stride};
    }

    /// Marks all groups of a row that has cancelled entries.
    void finish_in_place(const Matrix& sums, Position start) override {
        for (std::int64_t row = 0; row < sums.rows; ++row) {
            if (pass_.recipe.totals().complete(pass_.estimator, completion_,
                                               worker_.row_of(sums, start, row))) {
                groups_[start.row + row - tile_.row] = ~GroupBits{0};
            }
        }
    }

    void finish(const Accumulators& both, Position start) override {
        Matrix values = both[0];
        finish_in_place(values, start);
        values.dtype = arithmetic_.dtype;
        if (!repairs_) {
            store(values, start, 0, values.rows, {0, values.columns});
            return;
        }
        for (std::int64_t row = 0; row < values.rows; ++row) {
            for (GroupBits left = groups_[start.row + row - tile_.row]; left != 0;) {
                const int first = std::countr_zero(left);
                const int count = std::countr_one(left >> first);
                const std::int64_t begin = tile_.column + first * group_columns - start.column;
                store(values, start, row, 1,
                      {std::max<std::int64_t>(begin, 0),
                       std::min(begin + count * group_columns, values.columns)});
                // The carry clears the lowest run of bits.
                left &= left + (GroupBits{1} << first);
            }
        }
    }

private:
    void store(const Matrix& values, Position start, std::int64_t row, std::int64_t rows,
               Range columns) const {
        if (columns.size() > 0) {
            arithmetic_.store({block(values, row, columns.begin, 1, 1).data, values.row_stride},
                              block(d_, start.row + row, start.column + columns.begin, rows, columns.size()));
        }
    }

    const PassWorker& worker_;
    const Pass& pass_;
    const Matrix& d_;
    Position tile_;
    GroupBits* groups_;
    bool repairs_;
    const Arithmetic& arithmetic_;
    Completion completion_;
};

/// Repairs the groups of a row that have few cancelled entries, and returns the others.
template <class Output>
GroupBits repair_singly(ExactDistances& exact, const Matrix& d, std::int64_t row, Range columns) {
    Output* const values = static_cast<Output*>(d.data) + row * d.row_stride;
    const std::int64_t stride = d.column_stride;
    GroupBits others = 0;
    GroupBits bit = 1;
    for (std::int64_t first = columns.begin; first < columns.end; first += group_columns, bit <<= 1) {
        const std::int64_t end = std::min(first + group_columns, columns.end);
        int cancelled = 0;
        for (std::int64_t column = first; column < end; ++column) {
            cancelled += std::isnan(values[column * stride]) ? 1 : 0;
        }
        others |= cancelled >= many_cancelled ? bit : 0;
        for (std::int64_t column = first; cancelled > 0 && cancelled < many_cancelled && column < end;
             ++column) {
            if (Output& value = values[column * stride]; std::isnan(value)) {
                value = static_cast<Output>(exact.between(row, column).distance);
            }
        }
    }
    return others;
}

/// Runs the careful pass on each band of rows that have groups left, over the columns that those span.
void repair_groups(const Pass& careful, const TileRange& tile, GroupBits* groups, std::byte* scratch) {
    // Packing B again costs about as much as this many rows.
    constexpr std::int64_t longest_gap = 8;
    PassWorker worker(careful, scratch);
    Writer writer(worker, tile.start, groups, true);
    for (std::int64_t first = 0; first < tile.extent.rows; ++first) {
        if (groups[first] == 0) {
            continue;
        }
        GroupBits all = 0;
        std::int64_t last = first;
        for (std::int64_t row = first; row < std::min(last + longest_gap, tile.extent.rows); ++row) {
            all |= groups[row];
            last = groups[row] != 0 ? row : last;
        }
        const auto start_of = [&](std::int64_t group) {
            return tile.start.column + std::min(group * group_columns, tile.extent.columns);
        };
        worker.compute({tile.start.row + first, tile.start.row + last + 1},
                       {start_of(std::countr_zero(all)), start_of(std::bit_width(all))}, writer);
        first = last;
    }
}

void compute(const Pass& first, const std::optional<Pass>& careful, const TileRange& tile,
             std::byte* scratch) {
    const Range rows{tile.start.row, tile.start.row + tile.extent.rows};
    const Range columns{tile.start.column, tile.start.column + tile.extent.columns};
    GroupBits groups[longest_side];
    std::fill_n(groups, rows.size(), 0);
    PassWorker worker(first, scratch);
    Writer writer(worker, tile.start, groups, false);
    worker.compute(rows, columns, writer);
    if (!careful) {
        return;
    }
    const Matrix& d = first.problem.distances;
    const auto repair = d.dtype == DType::f64 ? repair_singly<double> : repair_singly<float>;
    ExactDistances exact(*first.recipe.routines, first.problem);
    for (std::int64_t row = 0; row < rows.size(); ++row) {
        groups[row] = groups[row] != 0 ? repair(exact, d, rows.begin + row, columns) : 0;
    }
    repair_groups(*careful, tile, groups, scratch);
}

/// Of equal parts of a side, each at most `longest_side`, in whole units.
std::int64_t shortened(std::int64_t side, std::int64_t unit) {
    return round_up(divide_up(side, divide_up(side, longest_side / unit * unit)), unit);
}

} // namespace

void run_pairwise(const Recipes& recipes, const DistanceProblem& problem) {
    const Blocking& blocking = recipes.first.blocking;
    const Split split = choose_split(blocking, workload_of(recipes.first, problem, problem.m(), problem.n()),
                                     available_threads());
    const Extent extent{
        shortened(split.tile_rows, micro_kernel(*blocking.multiplier, blocking.variant.method).rows),
        shortened(split.tile_columns, group_columns)};
    const Pass first(recipes.first, problem, extent);
    std::optional<Pass> careful;
    if (recipes.careful) {
        careful.emplace(*recipes.careful, problem, extent);
    }
    const std::int64_t bytes = std::max(first.scratch_bytes, careful ? careful->scratch_bytes : 0);
    const Tiling tiles(first.product, extent);
    const auto threads = static_cast<int>(std::min<std::int64_t>(split.threads, tiles.size()));
    std::byte* const scratch = thread_scratch(bytes * threads);
    run_tasks(tiles.size(), threads, [&](std::int64_t tile, int thread) {
        compute(first, careful, tiles[tile], scratch + thread * bytes);
    });
}

} // namespace tilework::detail::cpu
