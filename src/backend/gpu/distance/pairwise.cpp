// The launches of pairwise distances: prepare the rows, multiply, and repair what cancelled.
#include <algorithm>
#include <iomanip>

#include "backend/gpu/distance/candidates.hpp"
#include "backend/gpu/distance/row_pass.hpp"
#include "backend/gpu/gemm/launches.hpp"
#include "backend/gpu/sources.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::divide_up;

/// Few enough that the launch is quick when there is nothing to repair.
constexpr int repair_blocks_per_processor = 4;
/// Of each input at a time. Copies can be 16 times its size.
constexpr std::int64_t most_copied_bytes = std::int64_t{1} << 30;

class Pairwise final : public Pipeline {
public:
    Pairwise(const Gpu& gpu, const ProductPlan& plan)
        : Pipeline(gpu), method_(plan.method), error_(method_.error(plan.largest, plan.loop->route)),
          part_rows_(plan.largest.m()), part_columns_(plan.largest.n()), rows_(*this, method_, plan.largest),
          product_(add(make_gemm(gpu, plan.product, plan.loop))),
          product_offset_(reserve(static_cast<std::int64_t>(product_.workspace_bytes))) {
        if (method_.is_checked) {
            plan_repair(plan.largest);
        }
    }

private:
    [[nodiscard]] kernel::Marks marks_of(const DistanceProblem& part, void* data) const {
        return {static_cast<kernel::u8*>(data),
                static_cast<int>(divide_up<std::int64_t>(part.m(), kernel::cell_rows)),
                static_cast<int>(divide_up<std::int64_t>(part.n(), gpu_.target->family.wave_size))};
    }

    [[nodiscard]] int warps() const { return kernel::pass_threads / gpu_.target->family.wave_size; }

    void plan_repair(const DistanceProblem& largest) {
        marks_offset_ = reserve(marks_of(largest, nullptr).size());
        repair_ =
            &add(pass_source("repair",
                             text(formula_text(largest), ", ", name(largest.real()), ", ", row_type(largest)),
                             "RepairArguments"),
                 {.blocks = static_cast<unsigned>(gpu_.processors * repair_blocks_per_processor),
                  .threads = kernel::pass_threads,
                  .shared_memory_bytes = static_cast<unsigned>(
                      warps() * kernel::repair_shared_bytes(gpu_.target->family.wave_size))});
        notes.push_back(text("a last pass computes an entry again, directly, if it is under ",
                             std::setprecision(2), least_trusted(largest, error_).share,
                             method_.formula.is_angular() ? "" : " of its rows' squared norms when squared"));
    }

    void launch(const DistanceProblem& problem, const Run& run) const override {
        for (std::int64_t row = 0, rows = 0; row < problem.m(); row += rows) {
            rows = next_extent(problem.m() - row, part_rows_);
            for (std::int64_t column = 0, columns = 0; column < problem.n(); column += columns) {
                columns = next_extent(problem.n() - column, part_columns_);
                launch_part(part_of(problem, row, column, rows, columns), run);
            }
        }
    }

    void launch_part(const DistanceProblem& part, const Run& run) const {
        const kernel::Marks marks =
            repair_ == nullptr ? kernel::Marks{} : marks_of(part, run.at(marks_offset_));
        const PreparedRows rows = rows_.run(part, 1, marks, run);
        product_.run(method_.distances(part, rows, error_, marks), run.stream, run.at(product_offset_));
        if (repair_ != nullptr) {
            const ProductError least = least_trusted(part, error_);
            repair_->launch(divide_up<std::int64_t>(marks.size(), warps()), run,
                            kernel::RepairArguments{.rows = row_pair(part),
                                                    .distances = view_of(part.distances),
                                                    .x_norms = rows.x_measures,
                                                    .y_norms = rows.y_measures,
                                                    .marks = marks,
                                                    .share = least.share,
                                                    .floor = least.floor});
        }
    }

    Method method_;
    ProductError error_;
    std::int64_t part_rows_;
    std::int64_t part_columns_;
    RowPass rows_;
    const GemmKernel& product_;
    std::size_t product_offset_;
    std::size_t marks_offset_ = 0;
    const Pass* repair_ = nullptr;
};

} // namespace

ProductPlan plan_pairwise(const DistanceProblem& problem, const Method& method) {
    // Half a slab, so that the rows of both operands can be counted together.
    const std::int64_t most_rows =
        std::min(max_slab_extent / 2, most_copied_bytes / (copied_bytes(problem, method) + 1));
    const DistanceProblem largest =
        part_of(problem, 0, 0, part_extent(problem.m(), most_rows), part_extent(problem.n(), most_rows));
    return {method, largest, method.distances(largest, planned_rows(method, largest), {}, {})};
}

std::shared_ptr<const DistanceKernel> make_pairwise(const Gpu& gpu, const ProductPlan& plan) {
    return std::make_shared<Pairwise>(gpu, plan);
}

} // namespace tilework::detail::gpu
