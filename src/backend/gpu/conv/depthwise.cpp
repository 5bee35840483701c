// Launches the kernels for convolutions with narrow groups.
#include <algorithm>

#include "backend/gpu/conv/steps.hpp"
#include "backend/gpu/function.hpp"
#include "backend/gpu/gemm/outputs.hpp"
#include "backend/gpu/gemm/sources.hpp"
#include "backend/gpu/gpu_kernel.hpp"
#include "backend/gpu/instructions.hpp"
#include "backend/gpu/sources.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::divide_up;

/// What the registers of a weight gradient leave room for, if its lanes have several columns or just one.
constexpr std::int64_t vector_warps_per_processor = 12;
constexpr std::int64_t gathering_warps_per_processor = 16;
/// With fewer for each lane, adding up the lanes' sums would take longer than making them.
constexpr std::int64_t fewest_gradient_stretches = 2;

std::string shape_text(const kernel::DepthwiseShape& shape) {
    return text("DepthwiseShape{.axes = ", shape.axes, ", .lanes = ", shape.lanes,
                ", .lanes_across = ", shape.lanes_across, ", .pixels = ", shape.pixels,
                ", .columns = ", shape.columns, ", .group_width = ", shape.group_width,
                ", .taps = ", shape.taps, ", .step = ", shape.step, "}");
}

kernel::DepthwiseArguments arguments_of(const DepthwiseInputs& inputs) {
    return {.x = inputs.window.for_threads(),
            .other = view_of(inputs.other),
            .group_columns = kernel::Divisor(static_cast<int>(inputs.group_columns)),
            .columns = static_cast<int>(inputs.columns()),
            .stretches_in_line = kernel::Divisor(static_cast<int>(inputs.stretches_in_line())),
            .stretches = static_cast<int>(inputs.stretches())};
}

template <class Step>
class DepthwiseKernel : public GpuKernel<Step> {
protected:
    DepthwiseKernel(const Gpu& gpu, const Step& step) : GpuKernel<Step>(gpu) {
        this->instruction = kind_name(kernel::Instruction::fma);
        if (step.shape.gathers() && step.window.columns() > 0) {
            this->notes = {
                "inputs are loaded element by element; vectors need channels last, groups of 1, 2, 4 or 8 "
                "on both sides, and pixels that start and end on multiples of 16 bytes"};
        }
    }
};

class ForwardKernel final : public DepthwiseKernel<DepthwiseForward> {
public:
    ForwardKernel(const Gpu& gpu, const DepthwiseForward& step)
        : DepthwiseKernel(gpu, step), config_(config_of(step)), shape_(launch_shape(gpu, step)),
          function_(finishing_source("depthwise",
                                     text(name(step.window.images.dtype), ", ", name(step.other.dtype), ", ",
                                          shape_text(step.shape)),
                                     "DepthwiseArguments",
                                     text("depthwise_shape<", shape_text(step.shape), ">"), step.epilogue,
                                     step.d, config_),
                    gpu),
          outputs_(gpu, config_, step.epilogue, step.d, shape_.blocks, layout_) {}

    void prepare() const override { function_.prepare(); }
    [[nodiscard]] std::vector<CompiledKernel> compile() const override { return {function_.compile(shape_)}; }

private:
    static EpilogueConfig config_of(const DepthwiseForward& step) {
        const kernel::DepthwiseShape& shape = step.shape;
        const int vector = kernel::vector_bytes / size_in_bytes(step.d.dtype);
        return {.layout = shape.layout(),
                .warps = kernel::pass_threads / shape.lanes,
                .piece_registers = shape.pixels * shape.columns,
                .unrolled = true,
                .stores = {{.run = has_whole_vectors(step.d) ? std::min(vector, shape.columns) : 1,
                            .in_lines = true}},
                .staged = std::vector<bool>(step.epilogue.operands.size())};
    }

    static LaunchShape launch_shape(const Gpu& gpu, const DepthwiseForward& step) {
        const kernel::Coordinate tile = step.shape.tile();
        return pass_shape(gpu, divide_up<std::int64_t>(step.stretches(), tile.row) *
                                   divide_up<std::int64_t>(step.d.columns, tile.column) *
                                   kernel::pass_threads);
    }

    void launch(const DepthwiseForward& step, const Run& run) const override {
        ArgumentList arguments;
        arguments.add(arguments_of(step));
        outputs_.add_arguments(arguments, step.epilogue, step.d, run);
        function_.launch(shape_, run.stream, arguments.all());
    }

    EpilogueConfig config_;
    LaunchShape shape_;
    Function function_;
    Outputs outputs_;
};

class GradientKernel final : public DepthwiseKernel<DepthwiseGradient> {
public:
    GradientKernel(const Gpu& gpu, const DepthwiseGradient& step)
        : DepthwiseKernel(gpu, step),
          sum_(pass_source("depthwise_gradient", text(name(step.other.dtype), ", ", shape_text(step.shape)),
                           "DepthwiseGradientArguments"),
               gpu),
          reduce_(
              reduce_partials_source(step.sums.dtype, {.kind = Sink::Kind::column_sums, .matrix = step.sums}),
              gpu) {
        const kernel::DepthwiseShape& shape = step.shape;
        const std::int64_t tiles = divide_up<std::int64_t>(step.window.columns(), shape.gradient_sets()) *
                                   divide_up<std::int64_t>(step.columns(), shape.tile().column);
        const std::int64_t warps =
            gpu.processors * (shape.gathers() ? gathering_warps_per_processor : vector_warps_per_processor);
        const std::int64_t lanes_down = shape.lanes / shape.lanes_across;
        stretches_ = lanes_down * std::max(divide_up(step.stretches(),
                                                     std::max<std::int64_t>(warps / tiles, 1) * lanes_down),
                                           fewest_gradient_stretches);
        layers_ = divide_up(step.stretches(), stretches_);
        sum_shape_ = pass_shape(gpu, tiles * layers_ * shape.lanes);
        reduce_shape_ = reduction_shape(gpu, in_rows(step, nullptr));
        workspace_bytes = static_cast<std::size_t>(padded_bytes(in_rows(step, nullptr)));
        notes.push_back(
            text("the pixels are cut into ", layers_, " parts; a second kernel adds their sums in order"));
    }

    void prepare() const override {
        sum_.prepare();
        reduce_.prepare();
    }

    [[nodiscard]] std::vector<CompiledKernel> compile() const override {
        return {sum_.compile(sum_shape_), reduce_.compile(reduce_shape_)};
    }

private:
    /// The partial sums, with a row for each layer.
    [[nodiscard]] Matrix in_rows(const DepthwiseGradient& step, void* data) const {
        const std::int64_t count = step.sums.rows * step.sums.columns;
        return {data, step.sums.dtype, layers_, count, count, 1};
    }

    void launch(const DepthwiseGradient& step, const Run& run) const override {
        const Matrix partials = in_rows(step, run.workspace);
        kernel::MatrixView layers = view_of(step.sums);
        layers.data = partials.data;
        layers.layer_stride = partials.row_stride;
        sum_.launch(
            sum_shape_, run.stream,
            {argument(kernel::DepthwiseGradientArguments{
                arguments_of(step), layers, static_cast<int>(layers_), static_cast<int>(stretches_)})});
        reduce_.launch(reduce_shape_, run.stream,
                       {argument(kernel::ReduceArguments{.from = view_of(partials),
                                                         .to = view_of(in_rows(step, step.sums.data)),
                                                         .layers = 1,
                                                         .merged_layers = 1,
                                                         .continues = false})});
    }

    Function sum_;
    Function reduce_;
    /// In each layer.
    std::int64_t stretches_ = 0;
    std::int64_t layers_ = 0;
    LaunchShape sum_shape_;
    LaunchShape reduce_shape_;
};

} // namespace

std::shared_ptr<const KernelFor<DepthwiseForward>> make_kernel(const Gpu& gpu, const DepthwiseForward& step) {
    return std::make_shared<ForwardKernel>(gpu, step);
}

std::shared_ptr<const KernelFor<DepthwiseGradient>> make_kernel(const Gpu& gpu,
                                                                const DepthwiseGradient& step) {
    return std::make_shared<GradientKernel>(gpu, step);
}

} // namespace tilework::detail::gpu
