// Goes through the queries in rounds. In each, teams of threads scan the data for a block of queries each,
// into shortlists of their own. Then all threads join the lists, and rank what is left in f64.
#include "backend/cpu/distance/search.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include "backend/cpu/distance/scanner.hpp"
#include "backend/cpu/processor.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/cpu/threads.hpp"

namespace tilework::detail::cpu {
namespace {

using kernel::divide_up;
using kernel::round_up;
using Neighbour = kernel::Neighbour<double>;

struct Teams {
    std::int64_t count = 1;
    std::int64_t size = 1;
    /// The queries of a block, and the rows of data that a thread takes at a time.
    Extent tile;

    [[nodiscard]] std::int64_t threads() const { return count * size; }
};

std::int64_t widest_scan(const Recipe& recipe, const DistanceProblem& problem) {
    const Blocking& blocking = recipe.blocking;
    if (blocking.variant.method == Method::packed) {
        return std::max<std::int64_t>(widest_tile / blocking.columns, 1) *
               std::min(blocking.columns, widest_tile);
    }
    // Rows that have been measured should still be in the cache when they are multiplied.
    constexpr std::int64_t fewest = 16;
    const std::int64_t cached = caches().level2_bytes / 3 / (bytes_of(problem.y.dtype, problem.k()) + 1);
    return recipe.measures_rows() ? std::clamp(cached, fewest, widest_tile) : widest_tile;
}

/// Larger teams pack the data less often, but each of their threads must fill a list for every query.
Teams form_teams(const Recipe& recipe, const DistanceProblem& problem, const ListRules& rules) {
    constexpr double seconds_per_contender = 30e-9;
    constexpr std::int64_t highest_block = 4096;
    const std::int64_t m = problem.m();
    const std::int64_t n = std::max<std::int64_t>(problem.n(), 1);
    const MicroKernel& micro = micro_kernel(*recipe.blocking.multiplier, recipe.blocking.variant.method);
    const std::int64_t threads =
        choose_split(recipe.blocking, workload_of(recipe, problem, m, n), available_threads()).threads;
    const std::int64_t widest = widest_scan(recipe, problem);
    const std::int64_t highest = std::min({highest_block, highest_tile(recipe, problem, widest),
                                           divide_up(most_buffer_bytes, Shortlists::bytes(rules, 1))});
    Teams best;
    double best_seconds = std::numeric_limits<double>::infinity();
    for (std::int64_t size = 1; size <= threads; ++size) {
        const std::int64_t count = threads / size;
        const std::int64_t rounds = divide_up(m, count * highest);
        const std::int64_t rows = divide_up(m, count * rounds);
        const std::int64_t share = divide_up(n, size);
        // In random order, so many rows are among the nearest when they are met.
        const auto wanted = static_cast<double>(std::min(rules.wanted, share));
        const double contenders = wanted * (1 + std::log(static_cast<double>(share) / wanted));
        const double seconds =
            static_cast<double>(rounds) * (estimate_seconds(recipe, problem, rows, share) +
                                           static_cast<double>(rows) * contenders * seconds_per_contender);
        if (seconds < best_seconds) {
            best_seconds = seconds;
            const auto columns =
                round_up<std::int64_t>(divide_up(share, divide_up(share, widest)), micro.columns);
            best = {std::min(count, divide_up(m, rows)), size, {rows, columns}};
        }
    }
    return best;
}

class Search {
public:
    Search(const Recipes& recipes, const DistanceProblem& problem)
        : problem_(problem), rules_(problem), teams_(form_teams(recipes.first, problem, rules_)),
          first_(recipes.first, problem, teams_.tile),
          careful_(recipes.careful
                       ? std::optional<Pass>(std::in_place, *recipes.careful, problem, teams_.tile)
                       : std::nullopt),
          lists_start_(std::max({first_.scratch_bytes, careful_ ? careful_->scratch_bytes : 0,
                                 rules_.wanted * std::int64_t{sizeof(Neighbour)}})),
          bytes_(round_up(lists_start_ + Shortlists::bytes(rules_, teams_.tile.rows), page_bytes)),
          scratch_(thread_scratch(bytes_ * teams_.threads())), claimed_(teams_.count) {}

    void run() {
        constexpr std::int64_t queries_per_task = 8;
        const std::int64_t height = teams_.tile.rows;
        for (std::int64_t begin = 0; begin < problem_.m(); begin += teams_.count * height) {
            const Range round{begin, std::min(begin + teams_.count * height, problem_.m())};
            std::ranges::fill(claimed_, 0);
            const std::int64_t members = divide_up(round.size(), height) * teams_.size;
            run_tasks(members, static_cast<int>(members),
                      [&](std::int64_t member, int /*thread*/) { scan(round, member); });
            const std::int64_t tasks = divide_up(round.size(), queries_per_task);
            // OpenMP ends the threads that a region leaves out, unless it leaves out all.
            run_tasks(tasks, tasks == 1 ? 1 : static_cast<int>(members), [&](std::int64_t task, int thread) {
                ExactDistances exact(*first_.recipe.routines, problem_);
                const std::int64_t first = begin + task * queries_per_task;
                for (std::int64_t query = first; query < std::min(first + queries_per_task, round.end);
                     ++query) {
                    write(query, rank(round, query, exact, thread), exact);
                }
            });
        }
    }

private:
    [[nodiscard]] Shortlists lists_of(std::int64_t member) const {
        return {rules_, teams_.tile.rows, scratch_ + member * bytes_ + lists_start_};
    }

    void scan(Range round, std::int64_t member) {
        const std::int64_t team = member / teams_.size;
        const auto [height, width] = teams_.tile;
        const std::int64_t begin = round.begin + team * height;
        Scanner scanner(first_, careful_ ? &*careful_ : nullptr, rules_, lists_of(member),
                        {begin, std::min(begin + height, round.end)}, scratch_ + member * bytes_);
        // Its first rows are the same in every call, so its cache may still hold them.
        for (std::int64_t tile = member % teams_.size; tile * width < problem_.n();
             tile = teams_.size + claimed_[team]++) {
            scanner.scan({tile * width, std::min((tile + 1) * width, problem_.n())});
        }
    }

    /// The query's neighbours in order, in the thread's scratch.
    std::span<const Neighbour> rank(Range round, std::int64_t query, ExactDistances& exact,
                                    int thread) const {
        const std::int64_t leader = (query - round.begin) / teams_.tile.rows * teams_.size;
        const std::int64_t list = (query - round.begin) % teams_.tile.rows;
        const Shortlists joined = lists_of(leader);
        for (std::int64_t member = leader + 1; member < leader + teams_.size; ++member) {
            joined.join_limit(list, lists_of(member));
        }
        const std::span nearest(reinterpret_cast<Neighbour*>(scratch_ + thread * bytes_), rules_.wanted);
        std::ranges::fill(nearest, Neighbour::none());
        for (std::int64_t member = leader; member < leader + teams_.size; ++member) {
            for (const Contender& contender : lists_of(member).prune(list, joined.limit(list))) {
                const double distance = exact.between(query, contender.index).distance;
                if (const auto next = Neighbour::of(exact.rank(distance), contender.index);
                    next < nearest[0]) {
                    kernel::replace_root(ArrayHeap<Neighbour>{nearest.data()},
                                         static_cast<int>(rules_.wanted), next);
                }
            }
        }
        std::sort_heap(nearest.begin(), nearest.end());
        return nearest;
    }

    void write(std::int64_t query, std::span<const Neighbour> nearest, const ExactDistances& exact) const {
        const Matrix indices = problem_.indices.value_or(Matrix{});
        for (std::int64_t place = 0; place < indices.columns; ++place) {
            const bool found = place < std::ssize(nearest) && nearest[place].exists();
            static_cast<std::int64_t*>(
                indices.data)[query * indices.row_stride + place * indices.column_stride] =
                found ? static_cast<std::int64_t>(nearest[place].index) : -1;
            set_distance(problem_.distances, query, place,
                         exact.rank(found ? nearest[place].key() : std::numeric_limits<double>::infinity()));
        }
    }

    const DistanceProblem& problem_;
    ListRules rules_;
    Teams teams_;
    Pass first_;
    std::optional<Pass> careful_;
    /// In a member's scratch. What comes before serves its passes, and then a thread's ranking.
    std::int64_t lists_start_;
    std::int64_t bytes_;
    std::byte* scratch_;
    /// For each team, the tiles that were taken after each member's first.
    std::vector<std::atomic<std::int64_t>> claimed_;
};

} // namespace

void run_search(const Recipes& recipes, const DistanceProblem& problem) {
    Search(recipes, problem).run();
}

} // namespace tilework::detail::cpu
