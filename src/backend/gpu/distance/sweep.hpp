// One sweep of a search over all the data, a part at a time. It leaves a shortlist for each query.
#pragma once

#include "backend/gpu/distance/candidates.hpp"
#include "backend/gpu/distance/row_pass.hpp"

namespace tilework::detail::gpu {

/// What all sweeps of a search agree on.
struct Search {
    /// The most queries at a time.
    std::int64_t rows;
    /// Of a shortlist: the neighbours that are wanted, and some more in case rounding has changed their
    /// order.
    int count;
    /// A sink selects among the keys. Otherwise they are stored, a slab at a time.
    bool in_sink;
};

/// Where blocks sort the neighbours of one query each.
class Sorting {
public:
    Sorting(Pipeline& pipeline, const Search& search);

    [[nodiscard]] bool in_shared_memory() const { return !offset_; }
    [[nodiscard]] LaunchShape shape() const;
    [[nodiscard]] kernel::SortingRoom room(const Run& run) const;

private:
    int capacity_;
    unsigned blocks_;
    std::optional<std::size_t> offset_;
};

class Sweep {
public:
    virtual ~Sweep() = default;

    /// `wanted` is null, or says which queries need it. The other shortlists stay as they are.
    void run(const DistanceProblem& queries, void* shortlists, const kernel::u8* wanted,
             const Run& run) const;

    /// Sets what the ranking needs to prove a shortlist complete.
    virtual void describe_keys(kernel::RankArguments& arguments, const Run& run) const = 0;

protected:
    /// The parts have at most the rows of `largest`.
    Sweep(const DistanceProblem& largest, DType real, const Search& search, const Sorting& sorting);

    /// Adds the pass that merges the candidates, which comes after the derived class's own.
    void add_selection(Pipeline& pipeline, const DistanceProblem& largest, int lists_per_row);

    /// Writes to `sink.lists` either those lists or all keys.
    virtual void make_keys(const DistanceProblem& part, const kernel::NearestArguments& sink,
                           const kernel::u8* wanted, const Run& run) const = 0;

    Search search_;
    /// Of the keys.
    DType real_;

private:
    void run_rows(const DistanceProblem& queries, void* shortlists, const kernel::u8* wanted,
                  const Run& run) const;

    std::int64_t part_rows_;
    std::int64_t part_columns_;
    const Sorting& sorting_;
    int lists_per_row_ = 0;
    std::size_t candidates_offset_ = 0;
    const Pass* selection_ = nullptr;
};

/// Its keys come from a GEMM.
class ProductSweep final : public Sweep {
public:
    ProductSweep(Pipeline& pipeline, const ProductPlan& plan, const Search& search, const Sorting& sorting);

    void describe_keys(kernel::RankArguments& arguments, const Run& run) const override;

private:
    void make_keys(const DistanceProblem& part, const kernel::NearestArguments& sink,
                   const kernel::u8* wanted, const Run& run) const override;

    Method method_;
    ProductError error_;
    RowPass rows_;
    const GemmKernel& product_;
    std::size_t product_offset_;
};

/// With so few queries that there is room for the lists of many warps for each.
DistanceProblem fallback_part(const DistanceProblem& largest, DType real, const Search& search);

/// Its keys are distances, computed directly for `down` queries at a time.
class ScanSweep final : public Sweep {
public:
    /// If it `is_fallback`, any one query may be the only one that is wanted.
    ScanSweep(Pipeline& pipeline, const DistanceProblem& largest, DType real, int down, bool is_fallback,
              const Search& search, const Sorting& sorting);

    void describe_keys(kernel::RankArguments& arguments, const Run& run) const override;

private:
    void make_keys(const DistanceProblem& part, const kernel::NearestArguments& sink,
                   const kernel::u8* wanted, const Run& run) const override;

    int down_;
    int lanes_;
    int segments_;
    const Pass* scan_;
};

} // namespace tilework::detail::gpu
