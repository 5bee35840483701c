// Evaluates an epilogue on finished sums and writes the result to D and the other sinks.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/cpu/consumer.hpp"
#include "backend/cpu/reductions.hpp"

namespace tilework::detail::cpu {

/// An interpreter whose every step is a vector loop over a chunk small enough to stay in the first-level
/// cache. It allocates nothing, and serves one thread.
class Epilogue final : public Consumer {
public:
    static std::int64_t scratch_bytes(const Program& program);

    /// `reductions` may be null if the program has none.
    Epilogue(const Arithmetic& arithmetic, const Program& program, const Matrix& d, std::byte* scratch,
             const Reductions* reductions = nullptr, int thread = 0);

    [[nodiscard]] Rows direct_output(DType accumulator, Position start) const override;

    /// Each chunk's operands are read before it is written, so one of them may be D.
    void finish(const Accumulators& sums, Position start) override;

private:
    void finish_chunk(const Accumulators& sums, Position start) const;
    [[nodiscard]] std::byte* values_of(std::size_t step) const;

    const Arithmetic& arithmetic_;
    const Program& program_;
    const Matrix& d_;
    std::byte* scratch_;
    const Reductions* reductions_;
    int thread_;
    /// The program only rounds the first accumulator.
    bool only_rounds_;
};

} // namespace tilework::detail::cpu
