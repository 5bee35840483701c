// How a metric becomes a GEMM: what a pass makes of the rows first, the epilogue, and the bound on its error.
#pragma once

#include "backend/gpu/gemm/routes.hpp"
#include "ops/distance/problem.hpp"
#include "tilework/kernel/ops/distance_arguments.hpp"

namespace tilework::detail::gpu {

/// The inputs of the GEMM, with K along their rows, and a number for each row if the method has measures.
struct PreparedRows {
    Matrix x;
    Matrix y;
    void* x_measures = nullptr;
    void* y_measures = nullptr;
};

/// Measures and keys have room to end on a whole vector, which lets an epilogue move them by vectors.
inline std::int64_t measure_room(std::int64_t rows) {
    return kernel::round_up<std::int64_t>(rows, kernel::vector_bytes / sizeof(float));
}

/// The product form is off by at most `share` of the two squared norms, or of 1 for unit rows, plus `floor`.
struct ProductError {
    double share = 0;
    double floor = 0;
};

struct Method {
    /// It is `direct` if the mainloop pairs the elements as the metric does, instead of multiplying them.
    Method(const kernel::Target& target, const DistanceProblem& problem, bool is_direct);

    kernel::Formula formula;
    bool direct;
    /// Of the measures, the epilogue and the keys.
    DType real;
    /// The pass copies the rows as `real`.
    bool copies;
    /// The product may cancel, and what it gives is checked against `error`.
    bool is_checked;
    /// The target has an instruction that estimates 1 / √x, and the epilogue starts its root from that.
    bool has_quick_root;
    bool sums_in_blocks = false;

    [[nodiscard]] bool measures() const { return formula.cancels() && !direct; }

    /// Where the pass leaves what it makes of `rows`, if that is at `data`.
    [[nodiscard]] Matrix prepared(const Matrix& rows, void* data) const;

    [[nodiscard]] ProductError error(const DistanceProblem& problem, const Route& route) const;

    /// The GEMM that writes the problem's distances, and marks those that `error` leaves in doubt.
    [[nodiscard]] GemmProblem distances(const DistanceProblem& problem, const PreparedRows& rows,
                                        ProductError error, kernel::Marks marks) const;

    /// The GEMM whose output is keys that rise with the distance. If it `is_checked`, a key and its query's
    /// measure give a lower bound, provided that the measures were multiplied by `key_factor`.
    [[nodiscard]] GemmProblem keys(const DistanceProblem& problem, const PreparedRows& rows,
                                   void* data) const;
    [[nodiscard]] double key_factor(ProductError error) const;

private:
    [[nodiscard]] GemmProblem bare(const DistanceProblem& problem, const PreparedRows& rows,
                                   const Matrix& d) const;
};

/// A slab of keys at `data`, whose rows end on whole vectors.
Matrix prepared_keys(DType real, const DistanceProblem& problem, void* data);

/// What an entry must exceed for its error to be within the problem's tolerance.
ProductError least_trusted(const DistanceProblem& problem, ProductError error);

} // namespace tilework::detail::gpu
