// The partial results of an epilogue's reducing sinks, and their sum in a fixed order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "backend/cpu/gemm/tiling.hpp"

namespace tilework::detail::cpu {

/// Whether a sink adds values up, so that its bits depend on how D is cut.
bool has_sums(const Program& program);

/// Each cell of a grid over D has its own sums of rows and of columns, and one thread at a time may work on
/// it. An amax is the same in any order, so each thread has one.
class Reductions {
public:
    /// Throws if there is not enough memory.
    Reductions(const GemmProblem& problem, Extent cell, int threads);

    /// Where the values that start at `position` are joined into sink number `sink`.
    [[nodiscard]] void* totals(std::size_t sink, Position position, int thread) const;

    /// Joins the partial results in order, and writes them to the sinks.
    void finish() const;

private:
    /// For each matrix of the batch, `parts` vectors of `length` elements.
    struct Partials {
        std::int64_t batches = 0;
        std::int64_t parts = 0;
        std::int64_t length = 0;
        std::shared_ptr<void> memory = nullptr;
    };

    template <class Real>
    void finish(const Sink& sink, const Partials& partials) const;

    const Program& program_;
    Extent cell_;
    std::int64_t element_bytes_;
    /// One for each sink.
    std::vector<Partials> partials_;
};

} // namespace tilework::detail::cpu
