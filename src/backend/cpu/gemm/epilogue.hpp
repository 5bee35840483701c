// Evaluates an epilogue on finished sums and writes the result to D and the other sinks.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "backend/cpu/gemm/consumer.hpp"
#include "backend/cpu/gemm/reductions.hpp"

namespace tilework::detail::cpu {

/// For a D and operands whose rows, or columns, are several axes with no one stride. Their matrices' strides
/// then hold only within runs, and further axes lead from one run to the next. Sinks are never folded.
struct Folds {
    using Values = std::array<std::int64_t, 3>;

    bool of_rows = true;
    std::int64_t run = 1;
    /// The fastest first.
    Values extents = {1, 1, 1};
    /// Those of D, then of each operand.
    std::vector<Values> strides;
};

/// An interpreter whose every step is a vector loop over a chunk small enough to stay in the first-level
/// cache. It allocates nothing, and serves one thread.
class Epilogue final : public Consumer {
public:
    static std::int64_t scratch_bytes(const Program& program);

    /// `reductions` may be null if the program has none.
    Epilogue(const Arithmetic& arithmetic, const Program& program, const Matrix& d, std::byte* scratch,
             const Reductions* reductions = nullptr, int thread = 0, const Folds* folds = nullptr);

    [[nodiscard]] Rows direct_output(DType accumulator, Position start) const override;

    /// Each chunk's operands are read before it is written, so one of them may be D.
    void finish(const Accumulators& sums, Position start) override;

private:
    void finish_run(const Accumulators& sums, Position start) const;
    /// Of D, whose index is 0, or of the operand before the index, within the current run.
    [[nodiscard]] Matrix part_in_run(std::size_t index, Position start, const Matrix& like) const;
    void finish_chunk(const Accumulators& sums, Position start) const;
    [[nodiscard]] std::byte* values_of(std::size_t step) const;

    const Arithmetic& arithmetic_;
    const Program& program_;
    const Matrix& d_;
    std::byte* scratch_;
    const Reductions* reductions_;
    int thread_;
    const Folds* folds_;
    /// The current run's place along the folds.
    Folds::Values run_{};
    /// The program only rounds the first accumulator.
    bool only_rounds_;
};

} // namespace tilework::detail::cpu
