// Widens a row into the cache, makes its passes there with the epilogue's vector code, and rounds it.
#include "backend/cpu/rows.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/cpu/gemm/blocking.hpp"
#include "backend/cpu/gemm/cost.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/cpu/threads.hpp"
#include "core/text.hpp"

namespace tilework::detail::cpu {
namespace {

/// A sum is made in parts of this length, which are added in f64.
constexpr std::int64_t longest_sum = 1024;
constexpr double cycles_per_element = 2;

Matrix row_of(const Grid& grid, std::int64_t row) {
    std::int64_t offset = 0;
    for (std::size_t axis = Grid::rank - 1; row > 0 && axis-- > 0; row /= grid.extents[axis]) {
        offset += row % grid.extents[axis] * grid.strides[axis];
    }
    return {static_cast<std::byte*>(grid.data) + offset * size_in_bytes(grid.dtype),
            grid.dtype,
            1,
            grid.extents.back(),
            0,
            grid.strides.back()};
}

template <class Real>
class RowRun {
public:
    RowRun(const Arithmetic& arithmetic, const RowProblem& problem)
        : arithmetic_(arithmetic), problem_(problem), columns_(problem.columns()),
          padded_(kernel::round_up<std::int64_t>(columns_, cache_line_bytes / sizeof(Real))),
          scale_(static_cast<Real>(problem.scale_tensor
                                       ? *static_cast<const float*>(problem.scale_tensor->data)
                                       : problem.scale)) {}

    void run() {
        constexpr std::int64_t tasks_per_thread = 8;
        const std::int64_t rows = problem_.rows();
        const double cycles = cycles_per_element * static_cast<double>(problem_.x.elements());
        const std::int64_t threads = std::min(threads_worth_waking(cycles, available_threads()), rows);
        const std::int64_t tasks = std::min(rows, threads * tasks_per_thread);
        // The weight and the bias, and then two rows for each thread.
        auto* const scratch =
            reinterpret_cast<Real*>(thread_scratch((threads + 1) * 2 * padded_ * sizeof(Real)));
        weight_ = problem_.weight ? loaded(*problem_.weight, 0, scratch) : nullptr;
        bias_ = problem_.bias ? loaded(*problem_.bias, 0, scratch + padded_) : nullptr;
        run_tasks(tasks, static_cast<int>(threads), [&](std::int64_t task, int thread) {
            Real* const own = scratch + 2 * padded_ * (thread + 1);
            for (std::int64_t row = rows * task / tasks; row < rows * (task + 1) / tasks; ++row) {
                finish_row(row, own, own + padded_);
            }
        });
    }

private:
    Real* loaded(const Grid& grid, std::int64_t row, Real* to) const {
        arithmetic_.load(row_of(grid, row), {to, 0});
        return to;
    }

    void apply(Operation operation, Real* values, const Real* others) const {
        arithmetic_.apply(operation, values, others, values,
                          kernel::round_up<std::int64_t>(columns_, arithmetic_.lanes));
    }

    [[nodiscard]] double sum_of(Real* values) const {
        double total = 0;
        for (std::int64_t start = 0; start < columns_; start += longest_sum) {
            Real part = 0;
            arithmetic_.reduce(Sink::Kind::row_sums, {values + start, 0}, 1,
                               std::min(longest_sum, columns_ - start), &part);
            total += part;
        }
        return total;
    }

    void shift(Real* values, Real by) const {
        std::transform(values, values + columns_, values, [by](Real x) { return x - by; });
    }

    /// These two return what multiplies the values that they leave.
    Real exponentiate(Real* values) const {
        std::fill(values + columns_, values + padded_, -std::numeric_limits<Real>::infinity());
        shift(values, static_cast<Real>(arithmetic_.find_peak(values, padded_)));
        apply(Operation::exp, values, values);
        return static_cast<Real>(1 / sum_of(values));
    }

    Real centre(Real* values, Real* spare) const {
        const auto count = static_cast<double>(columns_);
        if (problem_.function == RowFunction::layer_norm) {
            // Counted from one of the elements, the mean's rounding is small beside their spread.
            shift(values, values[0]);
            shift(values, static_cast<Real>(sum_of(values) / count));
        }
        std::transform(values, values + columns_, spare, [](Real x) { return x * x; });
        return static_cast<Real>(1 / std::sqrt(sum_of(spare) / count + problem_.eps));
    }

    void finish_row(std::int64_t row, Real* values, Real* spare) const {
        loaded(problem_.x, row, values);
        if (problem_.residual) {
            apply(Operation::add, values, loaded(*problem_.residual, row, spare));
            if (size_in_bits(problem_.x.dtype) == 16) {
                apply(problem_.x.dtype == DType::f16 ? Operation::round_to_f16 : Operation::round_to_bf16,
                      values, values);
            }
        }
        if (problem_.sum) {
            arithmetic_.store({values, 0}, row_of(*problem_.sum, row));
        }
        const Real factor =
            problem_.function == RowFunction::softmax ? exponentiate(values) : centre(values, spare);
        const auto multiply = [&](Real by) {
            std::transform(values, values + columns_, values, [by](Real x) { return x * by; });
        };
        multiply(factor);
        if (weight_ != nullptr) {
            apply(Operation::multiply, values, weight_);
        }
        if (bias_ != nullptr) {
            apply(Operation::add, values, bias_);
        }
        if (scale_ != 1) {
            multiply(scale_);
        }
        arithmetic_.store({values, 0}, row_of(problem_.y, row));
    }

    const Arithmetic& arithmetic_;
    const RowProblem& problem_;
    std::int64_t columns_;
    std::int64_t padded_;
    Real scale_;
    const Real* weight_ = nullptr;
    const Real* bias_ = nullptr;
};

class CachedRows final : public RowKernel {
public:
    CachedRows(const InstructionSet& set, const RowProblem& problem)
        : arithmetic_(find_arithmetic(set.base->arithmetic,
                                      problem.x.dtype == DType::f64 ? DType::f64 : DType::f32)) {
        target = set.name;
        instruction = std::ranges::find(set.base->multipliers, arithmetic_.dtype, &Multiplier::accumulator)
                          ->instruction;
        if (problem.columns() > 1 && (problem.x.strides.back() != 1 || problem.y.strides.back() != 1)) {
            notes.emplace_back("the rows are not contiguous, so elements are moved one by one");
        }
    }

    void run(const RowProblem& problem, Stream /*stream*/, void* /*workspace*/) const override {
        if (arithmetic_.dtype == DType::f64) {
            RowRun<double>(arithmetic_, problem).run();
        } else {
            RowRun<float>(arithmetic_, problem).run();
        }
    }

private:
    const Arithmetic& arithmetic_;
};

} // namespace

std::vector<RowCandidate> row_candidates(const RowProblem& problem, const InstructionSet& set) {
    return {RowCandidate{.name = text("cpu_", set.name, "_rows"),
                         .make = [&set, &problem] { return std::make_shared<CachedRows>(set, problem); }}};
}

} // namespace tilework::detail::cpu
