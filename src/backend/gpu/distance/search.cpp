// The launches of a search: sweep the data for shortlists, rank them, and sweep again, directly, for the
// queries whose shortlists prove nothing.
#include <algorithm>

#include "backend/gpu/distance/sweep.hpp"
#include "backend/gpu/sources.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

constexpr std::int64_t most_neighbours_in_sink = 64;
constexpr std::int64_t least_spare_neighbours = 6;

/// For a part's keys, and for the copies of its rows.
constexpr std::int64_t most_part_bytes = std::int64_t{256} << 20;
constexpr std::int64_t most_shortlist_bytes = std::int64_t{32} << 20;
/// With more queries in a part, too few lists would fit for the fallback to fill the GPU.
constexpr std::int64_t most_queries_in_sink = 16384;
/// Enough to fill a GPU with blocks that select. With more, narrower slabs would make them sort more often.
constexpr std::int64_t most_queries_in_slab = 512;
constexpr std::int64_t most_measured_rows = std::int64_t{1} << 20;

Search search_for(const DistanceProblem& problem, std::int64_t row_bytes) {
    const std::int64_t wanted = std::min(problem.neighbours(), problem.n());
    const std::int64_t count = wanted + std::max(wanted / 4, least_spare_neighbours);
    const bool in_sink = wanted <= most_neighbours_in_sink;
    return {.rows = part_extent(problem.m(),
                                std::min({in_sink ? most_queries_in_sink : most_queries_in_slab,
                                          most_shortlist_bytes / (count * kernel::sorted_entry_bytes),
                                          most_part_bytes / (row_bytes + 1)})),
            .count = static_cast<int>(count),
            .in_sink = in_sink};
}

DistanceProblem largest_part(const DistanceProblem& problem, const Search& search, DType real,
                             std::int64_t row_bytes, std::int64_t most_rows) {
    const std::int64_t bytes = row_bytes + (search.in_sink ? 0 : bytes_of(real, search.rows));
    return part_of(
        problem, 0, 0, search.rows,
        part_extent(problem.n(), bytes == 0 ? most_rows : std::min(most_rows, most_part_bytes / bytes)));
}

class NeighbourSearch final : public Pipeline {
public:
    NeighbourSearch(const Gpu& gpu, const DistanceProblem& problem, const ProductPlan& plan)
        : NeighbourSearch(gpu, search_for(problem, copied_bytes(problem, plan.method))) {
        sweeps_.push_back(std::make_unique<ProductSweep>(*this, plan, search_, sorting_));
        add_ranking(problem, plan.method.real, plan.largest.n());
        if (plan.method.is_checked) {
            add_scan(problem, problem.real(), kernel::row_lanes);
            notes.emplace_back(
                "a query is searched again, directly, if the product's error could hide a neighbour");
            add_wide_scan(problem);
        }
    }

    NeighbourSearch(const Gpu& gpu, const DistanceProblem& problem, int down)
        : NeighbourSearch(gpu, search_for(problem, 0)) {
        instruction = "fma";
        if (!gpu.note.empty()) {
            notes.push_back(gpu.note);
        }
        add_ranking(problem, problem.real(), add_scan(problem, problem.real(), down));
        add_wide_scan(problem);
    }

private:
    NeighbourSearch(const Gpu& gpu, const Search& search)
        : Pipeline(gpu), search_(search), sorting_(*this, search),
          shortlists_offset_(reserve(search.rows * search.count * kernel::sorted_entry_bytes)),
          unproven_offset_(reserve(search.rows)), shared_layout_(layout_) {}

    /// Gives the rows of a part.
    std::int64_t add_scan(const DistanceProblem& problem, DType real, int down) {
        // By then the earlier sweeps' memory is free.
        layout_ = shared_layout_;
        const DistanceProblem largest = largest_part(problem, search_, real, 0, max_slab_extent);
        const bool is_fallback = !sweeps_.empty();
        sweeps_.push_back(
            std::make_unique<ScanSweep>(*this, is_fallback ? fallback_part(largest, real, search_) : largest,
                                        real, down, is_fallback, search_, sorting_));
        return largest.n();
    }

    void add_wide_scan(const DistanceProblem& problem) {
        if (problem.formula().is_angular() && problem.real() != DType::f64) {
            add_scan(problem, DType::f64, 1);
            notes.emplace_back(
                "a query is searched again in f64 if its neighbours' angles are too small for f32");
        }
    }

    void add_ranking(const DistanceProblem& problem, DType keys, std::int64_t part_rows) {
        ranking_ = &add(pass_source("rank",
                                    text(formula_text(problem), ", ", row_type(problem), ", ", name(keys),
                                         ", ", std::boolalpha, sorting_.in_shared_memory()),
                                    "RankArguments", "sorting_threads"),
                        sorting_.shape());
        notes.push_back(
            text(search_.in_sink ? "a sink keeps " : "keys are stored in slabs, from which a pass takes ",
                 search_.count, " candidates for each query, ", search_.rows, " queries against ", part_rows,
                 " rows at a time; they are ranked in f64"));
    }

    void launch(const DistanceProblem& problem, const Run& run) const override {
        for (std::int64_t row = 0, rows = 0; row < problem.m(); row += rows) {
            rows = next_extent(problem.m() - row, search_.rows);
            launch_part(part_of(problem, row, 0, rows, problem.n()), run);
        }
    }

    /// Each sweep takes the queries that the one before it has left unproven.
    void launch_part(const DistanceProblem& queries, const Run& run) const {
        void* const shortlists = run.at(shortlists_offset_);
        auto* const unproven = static_cast<kernel::u8*>(run.at(unproven_offset_));
        for (const auto& sweep : sweeps_) {
            kernel::RankArguments ranking{.rows = row_pair(queries),
                                          .shortlists = {shortlists, search_.count, false},
                                          .distances = view_of(queries.distances),
                                          .distances_are_f64 = queries.distances.dtype == DType::f64,
                                          .indices = view_of(queries.indices.value_or(Matrix{})),
                                          .room = sorting_.room(run),
                                          .wanted = sweep == sweeps_.front() ? nullptr : unproven,
                                          .unproven = sweep == sweeps_.back() ? nullptr : unproven};
            sweep->run(queries, shortlists, ranking.wanted, run);
            sweep->describe_keys(ranking, run);
            ranking_->launch(queries.m(), run, ranking);
        }
    }

    Search search_;
    Sorting sorting_;
    std::size_t shortlists_offset_;
    std::size_t unproven_offset_;
    WorkspaceLayout shared_layout_;
    std::vector<std::unique_ptr<const Sweep>> sweeps_;
    const Pass* ranking_ = nullptr;
};

} // namespace

ProductPlan plan_search(const DistanceProblem& problem, const Method& method) {
    const std::int64_t row_bytes = copied_bytes(problem, method);
    const Search search = search_for(problem, row_bytes);
    const DistanceProblem largest = largest_part(problem, search, method.real, row_bytes, most_measured_rows);
    GemmProblem product = method.keys(largest, planned_rows(method, largest), nullptr);
    if (search.in_sink) {
        product.epilogue.nearest.emplace().shortlists.count = search.count;
    }
    return {method, largest, std::move(product)};
}

std::shared_ptr<const DistanceKernel> make_search(const Gpu& gpu, const DistanceProblem& problem,
                                                  const ProductPlan& plan) {
    return std::make_shared<NeighbourSearch>(gpu, problem, plan);
}

std::shared_ptr<const DistanceKernel> make_scan(const Gpu& gpu, const DistanceProblem& problem, int down) {
    return std::make_shared<NeighbourSearch>(gpu, problem, down);
}

} // namespace tilework::detail::gpu
