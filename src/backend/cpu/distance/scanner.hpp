// One thread's search through rows of the data, for a block of queries.
#pragma once

#include "backend/cpu/distance/pass.hpp"
#include "backend/cpu/distance/shortlist.hpp"

namespace tilework::detail::cpu {

/// Tests each strip of sums against the queries' limits, and offers what passes to their lists. If the first
/// pass leaves too many distances to be computed singly, it goes on with the careful one.
class Scanner final : private Consumer {
public:
    /// It clears the lists, of which the first is that of the first query. `careful` may be null.
    Scanner(const Pass& first, const Pass* careful, const ListRules& rules, const Shortlists& lists,
            Range queries, std::byte* scratch);

    /// Each range must come after those before.
    void scan(Range rows);

private:
    void finish(const Accumulators& sums, Position start) override;
    void select(std::int64_t query, std::int64_t first_column, const SumsOfRow& sums);
    void offer(std::int64_t query, std::int64_t first_column, const SumsOfRow& sums, const NearRun& run);
    [[nodiscard]] bool gives_up() const;

    const DistanceProblem& problem_;
    const Pass* careful_;
    const ListRules& rules_;
    Shortlists lists_;
    Range queries_;
    std::byte* scratch_;
    PassWorker worker_;
    std::int64_t entries_ = 0;
    std::int64_t computed_singly_ = 0;
    ExactDistances exact_;
};

} // namespace tilework::detail::cpu
