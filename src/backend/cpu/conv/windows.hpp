// The unfolded images of a convolution, as a factor that is never stored.
#pragma once

#include <array>

#include "backend/cpu/gemm/gatherer.hpp"
#include "ops/conv/problem.hpp"

namespace tilework::detail::cpu {

/// The four axes of a grid that make the rows or the columns of a matrix, the fastest first.
using AxisOrder = std::array<std::size_t, spatial_axes + 1>;

inline constexpr AxisOrder pixel_order = {Grid::width, Grid::height, Grid::depth, Grid::item};
inline constexpr AxisOrder channels_first = {Grid::width, Grid::height, Grid::depth, Grid::channel};
inline constexpr AxisOrder channels_last = {Grid::channel, Grid::width, Grid::height, Grid::depth};

Spatial spatial_extents(const Grid& grid);

/// For each group, a matrix with a row for each window of each image and a column for each term, which is a
/// channel under a tap. Filters are images that one window covers, and gradients have windows of one tap.
class Windows final : public Gatherer {
public:
    Windows(const Grid& images, const Spatial& windows, const Spatial& taps, const Geometry& geometry,
            const AxisOrder& terms);

    /// A plain matrix where the strides allow. Otherwise it refers to this object.
    [[nodiscard]] Factor factor() const;

    /// Whether elements that are adjacent in a line are so in memory.
    [[nodiscard]] bool has_adjacent_elements() const { return run_.stride == 1; }

    void gather(Position start, const Matrix& to) const override;
    [[nodiscard]] double cycles_per_element() const override { return run_.cycles_per_element; }

private:
    /// In the place of a spatial axis, for one that cannot lead outside the images.
    static constexpr std::size_t unbounded = spatial_axes;

    /// Each of its steps moves by `stride` in memory, and by `step` along a spatial axis.
    struct Axis {
        std::int64_t extent = 1;
        std::int64_t stride = 0;
        std::size_t spatial = unbounded;
        std::int64_t step = 0;
    };

    /// The axes of the rows or of the columns, the fastest first. Those with one element come last.
    struct Side {
        std::array<Axis, spatial_axes + 1> axes{};
        std::size_t rank = 0;
        std::int64_t size = 1;

        void add(const Axis& axis);
    };

    /// The fastest axes of a side, as far as they have one stride and only the last is bounded.
    struct Run {
        std::int64_t length = 1;
        std::int64_t stride = 0;
        std::size_t spatial = unbounded;
        std::int64_t step = 0;
        /// From its first coordinate along that axis to its last.
        std::int64_t reach = 0;
        /// The elements between steps along the spatial axis.
        std::int64_t unit = 1;
        /// What counts the runs.
        Side rest = {};
        double cycles_per_element = 0;
    };

    class Cursor;
    class Segments;

    [[nodiscard]] Run run_of(const Side& side) const;
    /// The elements of a run that are inside the images, if it starts at this coordinate.
    [[nodiscard]] Range inside(std::int64_t coordinate) const;
    template <int Bytes>
    void copy(Position start, const Matrix& to) const;

    Grid images_;
    /// Of the first tap of the first window.
    Spatial origin_{};
    std::int64_t origin_offset_ = 0;
    /// The axes along which some window reaches outside the images.
    std::array<bool, spatial_axes> bounded_{};
    Side windows_;
    Side terms_;
    bool lines_are_windows_ = true;
    /// What lines are made of.
    Run run_;
};

} // namespace tilework::detail::cpu
