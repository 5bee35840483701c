// Describes windows to kernels and to TMA.
#include "backend/gpu/gemm/window.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace tilework::detail {
namespace {

constexpr std::int64_t largest_tma_step = 8;

/// Kernels and TMA count the axes from the width.
std::size_t spatial_of(int axis) {
    return spatial_axes - 1 - static_cast<std::size_t>(axis);
}

/// How far the corner of the last window lies past the last pixel.
std::int64_t upper_corner(const Window& window, std::size_t spatial) {
    return (window.pixels[spatial] - 1) * window.geometry.stride[spatial] - window.geometry.padding[spatial] -
           (window.images.extents[Grid::depth + spatial] - 1);
}

kernel::Windows windows_of(const Window& window) {
    const auto divisor = [](std::int64_t value) {
        return kernel::Divisor(std::max(static_cast<int>(value), 1));
    };
    const auto along = [&](int axis) {
        const std::size_t spatial = spatial_of(axis);
        return kernel::WindowAxis{.pixels = divisor(window.pixels[spatial]),
                                  .taps = divisor(window.taps[spatial]),
                                  .extent = static_cast<int>(window.images.extents[Grid::depth + spatial]),
                                  .stride = static_cast<int>(window.geometry.stride[spatial]),
                                  .dilation = static_cast<int>(window.geometry.dilation[spatial]),
                                  .padding = static_cast<int>(window.geometry.padding[spatial])};
    };
    return {.along = {along(0), along(1), along(2)},
            .pitch = divisor(window.pitch),
            .channels = static_cast<int>(window.images.channels()),
            .rows = static_cast<int>(window.rows()),
            .columns = static_cast<int>(window.columns())};
}

} // namespace

Matrix Window::shape() const {
    const std::int64_t batch_stride = images.strides[Grid::group] == 0 ? 0 : columns();
    return {nullptr, images.dtype, rows(), columns(), columns(), 1, images.groups(), batch_stride};
}

int Window::axes() const {
    const auto is_trivial = [&](std::size_t spatial) {
        return pixels[spatial] == 1 && taps[spatial] <= 1 && geometry.padding[spatial] == 0;
    };
    return !is_trivial(0) ? 3 : !is_trivial(1) || box_bytes == 0 ? 2 : 1;
}

std::string Window::tma_obstacle() const {
    // The axes share 16 bits, for each corner and for the offsets of a tap.
    const std::int64_t range = std::int64_t{1} << (16 / axes());
    for (int axis = 0; axis < axes(); ++axis) {
        const std::size_t spatial = spatial_of(axis);
        if (geometry.stride[spatial] > largest_tma_step) {
            return "TMA's im2col mode takes strides up to 8";
        }
        const auto [least, most] = std::minmax({-geometry.padding[spatial], upper_corner(*this, spatial)});
        if (least < -range / 2 || most >= range / 2 ||
            (taps[spatial] - 1) * geometry.dilation[spatial] >= range) {
            return text("over ", axes(), " axes, TMA's im2col mode takes windows up to ", range,
                        " wide that start less than ", range / 2, " from the edge");
        }
    }
    return "";
}

kernel::TmaWindows Window::for_tma(const gpu::Runtime& runtime, int box_rows, bool rounds_to_tf32) const {
    const int element = size_in_bytes(images.dtype);
    const std::int64_t group_channels = images.strides[Grid::group];
    gpu::WindowDescription description{
        .data = images.data,
        .element_bytes = element,
        .axes = axes(),
        .extents = {static_cast<std::uint32_t>((images.groups() - 1) * group_channels + images.channels())},
        .box_channels = box_bytes / element,
        .box_pixels = box_rows,
        .rounds_to_tf32 = rounds_to_tf32};
    for (int axis = 0; axis <= axes(); ++axis) {
        const std::size_t source = axis < axes() ? Grid::depth + spatial_of(axis) : std::size_t{Grid::item};
        description.extents.at(axis + 1) = static_cast<std::uint32_t>(images.extents[source]);
        // An axis with one element has no stride, but the driver checks one.
        description.strides.at(axis) =
            std::max<std::int64_t>(images.strides[source] * element, kernel::tma_alignment);
        if (axis < axes()) {
            description.lower.at(axis) = static_cast<int>(-geometry.padding[spatial_of(axis)]);
            description.upper.at(axis) = static_cast<int>(upper_corner(*this, spatial_of(axis)));
            description.steps.at(axis) = static_cast<std::uint8_t>(geometry.stride[spatial_of(axis)]);
        }
    }
    return {runtime.tensor_map(description), windows_of(*this), box_rows, static_cast<int>(group_channels)};
}

kernel::WindowOperand Window::for_threads() const {
    return {gpu::view_of(images), windows_of(*this)};
}

kernel::GridView gpu::view_of(const Grid& grid) {
    using enum Grid::Axis;
    const auto& strides = grid.strides;
    return {grid.data,
            strides[group],
            strides[item],
            strides[channel],
            {strides[width], strides[height], strides[depth]}};
}

} // namespace tilework::detail
