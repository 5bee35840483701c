// How a direct convolution cuts its images into patches that stay in cache, and lays them out for vectors.
#pragma once

#include <optional>
#include <span>

#include "backend/cpu/conv/boxes.hpp"

namespace tilework::detail::cpu {

/// What the lanes of a vector stand for.
enum class Lanes : std::uint8_t { groups, pixels };

/// A patch is some windows of one image, in a block of groups. Nothing here depends on the number of threads.
struct Patching {
    /// Of the sums and of the copies.
    const Arithmetic* arithmetic = nullptr;
    Lanes lanes = Lanes::groups;
    /// The most in a patch.
    std::int64_t groups = 0;
    Spatial windows{};
    /// That of the stencils.
    std::int64_t width = 0;

    /// The layout of the copy of x, which includes the padding.
    Grid inputs = {};
    /// Along each axis, the copy has the pixels as x has them, or for each tap in turn those that it meets.
    std::array<bool, spatial_axes> by_tap{};
    /// The pixels of the copy from one window to the next, and from one tap to the next.
    Spatial window_step{};
    Spatial tap_step{};

    /// The elements in the copies of x, w and y.
    std::int64_t input_size = 0;
    std::int64_t filter_size = 0;
    std::int64_t output_size = 0;

    /// Along each axis of an image.
    Spatial patches{};
    std::int64_t blocks = 0;
    /// Of a weight gradient: the parts of a block's patches that different threads may work on.
    std::int64_t slices = 1;
    /// On one thread.
    double cycles = 0;

    [[nodiscard]] std::size_t lane_axis() const { return lanes == Lanes::groups ? Grid::group : Grid::width; }
    [[nodiscard]] std::int64_t patches_in_image() const { return patches[0] * patches[1] * patches[2]; }
    /// The stencils' rows or terms along the last axis, for so many windows.
    [[nodiscard]] std::int64_t steps_across(std::int64_t count) const {
        return lanes == Lanes::groups ? count : (count + width - 1) / width;
    }
};

/// The layout of the copy of y for a patch with these extents, whose windows follow each other without gaps.
Grid outputs_of(const Patching& patching, const GridIndex& extents);

/// The same for w, with `width` elements for each term.
Grid filters_of(const Patching& patching, const GridIndex& extents, std::int64_t width);

/// The cheapest for a forward convolution or a weight gradient, if any fits in the cache.
std::optional<Patching> choose_patching(const ConvProblem& problem, std::span<const Arithmetic> arithmetic,
                                        Lanes lanes);

} // namespace tilework::detail::cpu
