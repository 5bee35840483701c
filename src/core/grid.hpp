// The six-dimensional view that convolutions work on.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "core/matrix.hpp"
#include "tilework/tensor.hpp"

namespace tilework::detail {

inline constexpr std::size_t spatial_axes = 3;

/// A value for each of depth, height and width.
using Spatial = std::array<std::int64_t, spatial_axes>;

/// Images or filters, with their channels cut into groups. A convolution over fewer axes has one element
/// along the first ones. Strides count elements and may be negative. An axis that is broadcast, or has one
/// element, has stride 0.
struct Grid {
    /// An item is an image, or one of a group's filters.
    enum Axis : std::uint8_t { group, item, channel, depth, height, width };
    static constexpr std::size_t rank = 6;

    void* data = nullptr;
    DType dtype = DType::f32;
    std::array<std::int64_t, rank> extents{};
    std::array<std::int64_t, rank> strides{};

    friend bool operator==(const Grid&, const Grid&) = default;

    [[nodiscard]] std::int64_t groups() const { return extents[group]; }
    [[nodiscard]] std::int64_t items() const { return extents[item]; }
    [[nodiscard]] std::int64_t channels() const { return extents[channel]; }
    /// The pixels of an image, or the taps of a filter.
    [[nodiscard]] std::int64_t points() const { return extents[depth] * extents[height] * extents[width]; }
    [[nodiscard]] std::int64_t elements() const { return groups() * items() * channels() * points(); }
};

/// `count` elements along the axis, from `first` on and `step` apart.
Grid slice(Grid grid, std::size_t axis, std::int64_t first, std::int64_t count, std::int64_t step = 1);

Grid exchanged(Grid grid, std::size_t one, std::size_t other);

using Axes = std::initializer_list<std::size_t>;

/// The stride of the axes taken as one, with the last the fastest, if they have one.
std::optional<std::int64_t> joint_stride(const Grid& grid, Axes axes);

/// The batch of matrices that these axes make, if each list has one stride.
std::optional<Matrix> as_matrix(const Grid& grid, Axes batch, Axes rows, Axes columns);

/// The grid at `data` without gaps. It keeps its broadcast axes and the order of the others.
Grid packed(const Grid& grid, void* data = nullptr);

Tensor as_tensor(const Grid& grid);

Span span(const Grid& grid);

} // namespace tilework::detail
