// Launches the pass that packs a grid.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "backend/gpu/conv/steps.hpp"
#include "backend/gpu/function.hpp"
#include "backend/gpu/gpu_kernel.hpp"
#include "backend/gpu/sources.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::PackDigit;

/// Where it reads across the channels, a thread and its neighbour still write a whole sector.
constexpr std::int64_t vectors_in_a_sector = 2;

kernel::PackArguments arguments_of(const Packing& step) {
    using enum Grid::Axis;
    const auto& [from, to, lead] = step;
    const std::int64_t run = kernel::vector_bytes / size_in_bytes(to.dtype);
    const std::int64_t channels = std::min(to.channels(), run);
    const std::int64_t pixels = run / channels;
    const std::int64_t pixel_vectors = to.channels() / channels;

    struct Ranked {
        PackDigit digit;
        /// How far apart its neighbours are in `from`.
        std::int64_t distance;
    };
    const auto of_channels = [&](std::int64_t extent, std::int64_t vectors) {
        return Ranked{{.extent = kernel::Divisor(static_cast<int>(extent)),
                       .channel_step = static_cast<int>(vectors * run),
                       .to_stride = static_cast<int>(vectors)},
                      std::abs(from.strides[channel])};
    };
    const auto of_axis = [&](Grid::Axis axis) {
        return Ranked{{.extent = kernel::Divisor(static_cast<int>(to.extents[axis])),
                       .to_stride = static_cast<int>(to.strides[axis] / run),
                       .from_stride = from.strides[axis]},
                      std::abs(from.strides[axis])};
    };
    const Ranked of_width{{.extent = kernel::Divisor(static_cast<int>(to.extents[width] / pixels)),
                           .pixel_step = static_cast<int>(pixels),
                           .to_stride = static_cast<int>(to.strides[width] * pixels / run)},
                          std::abs(from.strides[width])};
    const std::int64_t together = std::min(pixel_vectors, vectors_in_a_sector);
    std::array<Ranked, kernel::PackArguments::rank> order = {
        of_channels(together, 1),
        of_channels(kernel::divide_up(pixel_vectors, together), together),
        of_width,
        of_axis(height),
        of_axis(depth),
        of_axis(group),
        of_axis(item)};
    std::ranges::stable_sort(std::span(order).subspan(1), {}, &Ranked::distance);

    kernel::PackArguments arguments{.from = from.data,
                                    .to = to.data,
                                    .digits = {},
                                    .vectors = 1,
                                    .channels = static_cast<int>(from.channels()),
                                    .pixels = static_cast<int>(from.extents[width]),
                                    .channel_stride = from.strides[channel],
                                    .pixel_stride = from.strides[width],
                                    .element_offsets = {},
                                    .padded_channels = static_cast<int>(to.channels()),
                                    .pixel_shift = std::countr_zero(static_cast<std::uint64_t>(channels)),
                                    .first_pixel = static_cast<int>(-lead)};
    for (std::size_t index = 0; index < order.size(); ++index) {
        arguments.digits[index] = order[index].digit;
        arguments.vectors *= order[index].digit.extent.value();
    }
    for (std::int64_t i = 0; i < run; ++i) {
        arguments.element_offsets[i] =
            i % channels * from.strides[channel] + i / channels * from.strides[width];
    }
    return arguments;
}

class PackKernel final : public GpuKernel<Packing> {
public:
    PackKernel(const Gpu& gpu, const Packing& step)
        : GpuKernel(gpu), shape_(pass_shape(gpu, arguments_of(step).vectors)),
          function_(pass_source("pack_grid", text("u", size_in_bits(step.to.dtype)), "PackArguments"), gpu) {}

    void prepare() const override { function_.prepare(); }
    [[nodiscard]] std::vector<CompiledKernel> compile() const override { return {function_.compile(shape_)}; }

private:
    void launch(const Packing& step, const Run& run) const override {
        function_.launch(shape_, run.stream, {argument(arguments_of(step))});
    }

    LaunchShape shape_;
    Function function_;
};

} // namespace

std::shared_ptr<const KernelFor<Packing>> make_kernel(const Gpu& gpu, const Packing& step) {
    return std::make_shared<PackKernel>(gpu, step);
}

} // namespace tilework::detail::gpu
