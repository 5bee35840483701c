// The pass that measures and maps the rows before a distance's GEMM.
#pragma once

#include "backend/gpu/distance/method.hpp"
#include "backend/gpu/distance/pipeline.hpp"

namespace tilework::detail::gpu {

/// It launches nothing for a method that takes the rows as they are.
class RowPass {
public:
    /// `largest` is the largest part that it will get.
    RowPass(Pipeline& pipeline, const Method& method, const DistanceProblem& largest);

    /// Multiplies the measures by `factor`, and clears the marks.
    [[nodiscard]] PreparedRows run(const DistanceProblem& part, double factor, kernel::Marks marks,
                                   const Run& run) const;

    [[nodiscard]] void* x_measures(const Run& run) const;

private:
    struct Offsets {
        std::size_t copy;
        std::size_t measures;
    };

    Offsets reserve(Pipeline& pipeline, const Matrix& rows) const;

    Method method_;
    Offsets x_;
    Offsets y_;
    const Pass* pass_ = nullptr;
};

/// As the pass would leave them, without addresses.
PreparedRows planned_rows(const Method& method, const DistanceProblem& problem);

/// What the pass and the GEMM may copy of each row.
std::int64_t copied_bytes(const DistanceProblem& problem, const Method& method);

/// For the cost model.
double row_pass_seconds(const Gpu& gpu, const Method& method, const DistanceProblem& problem);

/// What any launch adds to a pipeline's time.
inline constexpr double launch_seconds = 2e-6;

} // namespace tilework::detail::gpu
