// The launches of a GEMM on a GPU: repack what the mainloop cannot load, multiply, and sum what it left in
// parts.
#include "backend/gpu/gemm/launches.hpp"

#include <optional>
#include <utility>

#include "backend/gpu/gemm/order.hpp"
#include "backend/gpu/gemm/passes.hpp"
#include "backend/gpu/gemm/slabs.hpp"
#include "backend/gpu/gemm/sources.hpp"
#include "backend/gpu/gpu_kernel.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

GemmProblem largest_slab(const GemmProblem& problem) {
    return slab_along_k(slab_at(problem, 0, 0), 0);
}

class GpuGemm final : public GpuKernel<GemmProblem> {
public:
    GpuGemm(const Gpu& gpu, const GemmProblem& problem, const GemmProblem& largest,
            std::shared_ptr<const Mainloop> loop)
        : GpuKernel(gpu), loop_(std::move(loop)), tiling_(loop_->tiling(gpu)),
          largest_order_(order_of(largest, nullptr)),
          product_(gemm_source(*loop_, largest_order_, problem), gpu),
          outputs_(gpu, loop_->epilogue, loop_->first_epilogue(problem), largest.d,
                   loop_->launch_shape(largest_order_.workers).blocks, layout_) {
        instruction = loop_->instruction();
        notes = loop_->notes(problem);
        notes.insert(notes.end(), loop_->route.notes.begin(), loop_->route.notes.end());
        if (!gpu.note.empty()) {
            notes.push_back(gpu.note);
        }
        plan_repacks(largest);
        plan_sums(problem, largest);
        workspace_bytes = layout_.bytes;
    }

    void prepare() const override {
        product_.prepare();
        outputs_.prepare();
        for (const std::optional<RepackPass>& repack : repacks_) {
            if (repack) {
                repack->prepare();
            }
        }
        if (sum_) {
            sum_->prepare();
        }
    }

    [[nodiscard]] std::vector<CompiledKernel> compile() const override {
        std::vector<CompiledKernel> launches;
        for (const std::optional<RepackPass>& repack : repacks_) {
            if (repack) {
                launches.push_back(repack->compile());
            }
        }
        launches.push_back(product_.compile(loop_->launch_shape(largest_order_.workers)));
        outputs_.compile(launches);
        if (sum_) {
            sum_->compile(launches);
        }
        return launches;
    }

private:
    [[nodiscard]] Order order_of(const GemmProblem& slab, void* parking) const {
        return make_order(*loop_, tiling_, slab, loop_->route.loaded_depth(slab.k()), parking);
    }

    void plan_repacks(const GemmProblem& largest) {
        for (const bool is_a : {true, false}) {
            if (!(is_a ? loop_->a : loop_->b).repacked) {
                continue;
            }
            repacks_.at(is_a ? 0 : 1).emplace(gpu_, *loop_, is_a, largest, layout_);
            const Matrix& operand = is_a ? largest.a : largest.b;
            const Route& route = loop_->route;
            if (operand.dtype == (is_a ? route.loaded.a : route.loaded.b) &&
                route.precision != Precision::tf32x3) {
                notes.push_back(text("an input of ", operand.rows, "×", operand.columns,
                                     " is repacked first; this kernel needs rows along ",
                                     (is_a ? loop_->a : loop_->b).major == kernel::Major::k ? "K" : "M or N",
                                     " that are contiguous, and start and end on multiples of 16 bytes"));
            }
        }
    }

    void plan_sums(const GemmProblem& problem, const GemmProblem& largest) {
        const DType sum = problem.accumulator();
        if (const auto* stream = std::get_if<kernel::StreamOrder>(&largest_order_.value)) {
            partials_offset_ =
                layout_.reserve(bytes_of(sum, std::int64_t{stream->slots()} * stream->slot_elements()));
            notes.push_back(text("all blocks share the K of the last ", stream->shared_tiles(),
                                 " tiles; a second kernel adds their ", name(sum), " sums in order"));
        } else if (loop_->schedule.splits > 1) {
            partials_offset_ =
                layout_.reserve(padded_bytes(loop_->first_output(largest)) * loop_->schedule.splits *
                                kernel::divide_up(problem.k(), largest.k()));
            notes.push_back(text("K is split ", loop_->schedule.splits, " ways; a second kernel adds the ",
                                 name(sum), " sums in order"));
        } else {
            return;
        }
        sum_.emplace(gpu_, largest, loop_->schedule.streams, layout_);
    }

    void launch(const GemmProblem& problem, const Run& run) const override {
        const auto each = [&](const GemmProblem& slab) { launch_slab(slab, run); };
        if (loop_->route.swaps) {
            for_each_slab(transposed(problem), each);
        } else {
            for_each_slab(problem, each);
        }
    }

    void launch_slab(const GemmProblem& slab, const Run& run) const {
        if (!sum_) {
            multiply(slab, slab.d, run);
        } else if (loop_->schedule.streams) {
            sum_->run(slab, std::get<kernel::StreamOrder>(multiply(slab, slab.d, run).value), run);
        } else {
            // TMA may round these rows up to 16 bytes, which the padding absorbs.
            Matrix partials = loop_->first_output(slab);
            partials.data = run.at(partials_offset_);
            partials.batches = max_slab_extent;
            int count = 0;
            for (std::int64_t k = 0; k < slab.k(); k += slab_extent(slab.k())) {
                const Matrix layers =
                    batch_range(partials, count * slab.batches(), loop_->schedule.splits * slab.batches());
                count += slab.k() <= max_slab_extent ? multiply(slab, layers, run).splits
                                                     : multiply(slab_along_k(slab, k), layers, run).splits;
            }
            sum_->run(slab, partials, count, run);
        }
    }

    Order multiply(const GemmProblem& slab, const Matrix& output, const Run& run) const {
        const Order order = order_of(slab, loop_->schedule.streams ? run.at(partials_offset_) : nullptr);
        const auto stored = [&](const std::optional<RepackPass>& repack, const OperandPath& path,
                                const Matrix& operand) {
            return repack ? repack->run(slab, run) : path.as_stored(operand);
        };
        const auto& [repack_a, repack_b] = repacks_;
        const Inputs inputs{.a = stored(repack_a, loop_->a, slab.a),
                            .b = stored(repack_b, loop_->b, transposed(slab.b)),
                            .scales = {view_of(slab.scale_a), view_of(slab.scale_b),
                                       static_cast<int>(loop_->route.swaps ? slab.m() : slab.n())},
                            .exponent = slab.exponent,
                            .window = slab.window.get()};
        const Program& epilogue = loop_->first_epilogue(slab);
        const LaunchShape shape = loop_->launch_shape(order.workers);
        ArgumentList arguments;
        loop_->add_arguments(arguments, gpu_, inputs);
        order.add_to(arguments);
        outputs_.add_arguments(arguments, epilogue, output, run);
        product_.launch(shape, run.stream, arguments.all());
        outputs_.complete(epilogue, shape.blocks, run);
        return order;
    }

    std::shared_ptr<const Mainloop> loop_;
    Tiling tiling_;
    Order largest_order_;
    Function product_;
    Outputs outputs_;
    /// Of A and B.
    std::array<std::optional<RepackPass>, 2> repacks_;
    std::size_t partials_offset_ = 0;
    std::optional<SumPass> sum_;
};

class EpilogueOnly final : public GpuKernel<GemmProblem> {
public:
    EpilogueOnly(const Gpu& gpu, const GemmProblem& problem)
        : GpuKernel(gpu), sum_(gpu, largest_slab(problem), false, layout_) {
        instruction = "none";
        notes = {"K is 0, so only the epilogue runs"};
        workspace_bytes = layout_.bytes;
    }

    void prepare() const override { sum_.prepare(); }

    [[nodiscard]] std::vector<CompiledKernel> compile() const override {
        std::vector<CompiledKernel> launches;
        sum_.compile(launches);
        return launches;
    }

private:
    void launch(const GemmProblem& problem, const Run& run) const override {
        for_each_slab(problem, [&](const GemmProblem& slab) {
            sum_.run(slab, {.rows = slab.m(), .columns = slab.n()}, 0, run);
        });
    }

    SumPass sum_;
};

} // namespace

std::shared_ptr<const GemmKernel> make_gemm(const Gpu& gpu, const GemmProblem& problem,
                                            std::shared_ptr<const Mainloop> loop) {
    const GemmProblem oriented = loop->route.swaps ? transposed(problem) : problem;
    return std::make_shared<GpuGemm>(gpu, oriented, largest_slab(oriented), std::move(loop));
}

std::shared_ptr<const GemmKernel> make_epilogue_only(const Gpu& gpu, const GemmProblem& problem) {
    return std::make_shared<EpilogueOnly>(gpu, problem);
}

} // namespace tilework::detail::gpu
