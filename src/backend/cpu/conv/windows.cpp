// Copies parts of the unfolded images a run at a time, with zeros for what lies outside.
#include "backend/cpu/conv/windows.hpp"

#include <algorithm>
#include <limits>

#include "backend/cpu/conv/copies.hpp"
#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {
namespace {

using kernel::divide_up;

constexpr double start_run_cycles = 8;
constexpr double copy_cycles_per_byte = 0.06;
constexpr double strided_copy_cycles = 1;

} // namespace

Spatial spatial_extents(const Grid& grid) {
    return {grid.extents[Grid::depth], grid.extents[Grid::height], grid.extents[Grid::width]};
}

/// Counts through a side, and keeps its offset in memory and its coordinates.
class Windows::Cursor {
public:
    TW_INLINE Cursor(const Side& side, std::int64_t index) : side_(side) {
        for (std::size_t axis = 0; index != 0 && axis < side.rank; ++axis) {
            move(axis, index % side.axes[axis].extent);
            index /= side.axes[axis].extent;
        }
    }

    TW_INLINE void advance() {
        for (std::size_t axis = 0; axis < side_.rank; ++axis) {
            if (indices_[axis] + 1 < side_.axes[axis].extent) {
                move(axis, 1);
                return;
            }
            move(axis, -indices_[axis]);
        }
    }

    std::int64_t offset = 0;
    std::array<std::int64_t, spatial_axes + 1> coordinates{};

private:
    TW_INLINE void move(std::size_t axis, std::int64_t steps) {
        const Axis& along = side_.axes[axis];
        indices_[axis] += steps;
        offset += steps * along.stride;
        coordinates[along.spatial] += steps * along.step;
    }

    const Side& side_;
    std::array<std::int64_t, spatial_axes + 1> indices_{};
};

void Windows::Side::add(const Axis& axis) {
    size *= axis.extent;
    if (axis.extent == 1) {
        return;
    }
    if (rank > 0) {
        Axis& last = axes[rank - 1];
        if (last.spatial == unbounded && axis.spatial == unbounded &&
            axis.stride == last.stride * last.extent) {
            last.extent *= axis.extent;
            return;
        }
    }
    axes[rank++] = axis;
}

Windows::Windows(const Grid& images, const Spatial& windows, const Spatial& taps, const Geometry& geometry,
                 const AxisOrder& terms)
    : images_(images) {
    for (std::size_t spatial = 0; spatial < spatial_axes; ++spatial) {
        const std::int64_t first = -geometry.padding[spatial];
        const std::int64_t last = first + (windows[spatial] - 1) * geometry.stride[spatial] +
                                  (taps[spatial] - 1) * geometry.dilation[spatial];
        bounded_[spatial] = first < 0 || last >= images.extents[Grid::depth + spatial];
        origin_[spatial] = first;
        origin_offset_ += first * images.strides[Grid::depth + spatial];
    }
    const auto side_of = [&](const AxisOrder& order, const Spatial& extents, const Spatial& steps) {
        Side side;
        for (const std::size_t axis : order) {
            if (axis < Grid::depth) {
                side.add({images.extents[axis], images.strides[axis]});
            } else {
                const std::size_t spatial = axis - Grid::depth;
                side.add({extents[spatial], steps[spatial] * images.strides[axis],
                          bounded_[spatial] ? spatial : unbounded, steps[spatial]});
            }
        }
        return side;
    };
    windows_ = side_of(pixel_order, windows, geometry.stride);
    terms_ = side_of(terms, taps, geometry.dilation);
    lines_are_windows_ = run_of(terms_).cycles_per_element <= run_of(windows_).cycles_per_element;
    run_ = run_of(lines_are_windows_ ? terms_ : windows_);
}

Windows::Run Windows::run_of(const Side& side) const {
    Run run;
    std::size_t axis = 0;
    for (; axis < side.rank && run.spatial == unbounded; ++axis) {
        const Axis& next = side.axes[axis];
        if (axis > 0 && next.stride != run.stride * run.length) {
            break;
        }
        run = {.length = run.length * next.extent,
               .stride = side.axes[0].stride,
               .spatial = next.spatial,
               .step = next.step,
               .reach = (next.extent - 1) * next.step,
               .unit = run.length};
    }
    for (; axis < side.rank; ++axis) {
        run.rest.add(side.axes[axis]);
    }
    run.cycles_per_element =
        start_run_cycles / static_cast<double>(run.length) +
        (run.stride == 1 ? copy_cycles_per_byte * size_in_bits(images_.dtype) / 8 : strided_copy_cycles);
    return run;
}

Factor Windows::factor() const {
    Matrix matrix{
        .dtype = images_.dtype, .rows = windows_.size, .columns = terms_.size, .batches = images_.groups()};
    if (bounded_ != decltype(bounded_){} || windows_.rank > 1 || terms_.rank > 1) {
        (lines_are_windows_ ? matrix.column_stride : matrix.row_stride) = 1;
        return {.matrix = matrix, .gathered = {this}};
    }
    matrix.data = advanced(images_.data, bytes_of(images_.dtype, origin_offset_));
    matrix.row_stride = windows_.axes[0].stride;
    matrix.column_stride = terms_.axes[0].stride;
    matrix.batch_stride = images_.strides[Grid::group];
    return {matrix};
}

TW_INLINE Range Windows::inside(std::int64_t coordinate) const {
    const auto elements_before = [&](std::int64_t edge) -> std::int64_t {
        const std::int64_t distance = edge - coordinate;
        if (distance <= 0) {
            return 0;
        }
        if (distance > run_.reach) {
            return run_.length;
        }
        return (run_.step == 1 ? distance : divide_up(distance, run_.step)) * run_.unit;
    };
    return {elements_before(0), elements_before(images_.extents[Grid::depth + run_.spatial])};
}

/// The parts of some runs that go to each line.
class Windows::Segments {
public:
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the first `count_` are read.
    explicit Segments(const Windows& windows) : windows_(windows), stride_(windows.run_.stride) {
        // Runs are clipped along their own axis, and lie inside or outside along the others.
        for (std::size_t spatial = 0; spatial < spatial_axes; ++spatial) {
            const bool checks = spatial != windows.run_.spatial && windows.bounded_[spatial];
            last_[spatial] = checks ? windows.images_.extents[Grid::depth + spatial] - 1
                                    : std::numeric_limits<std::uint64_t>::max();
        }
    }

    [[nodiscard]] bool is_full() const { return count_ == segments_.size(); }

    /// `place` is where the run's first element would go in a line of this length.
    TW_INLINE void add(const Cursor& run, std::int64_t place, std::int64_t length) {
        Segment& added = segments_[count_];
        added = {run.offset,
                 {},
                 std::max<std::int64_t>(-place, 0),
                 std::min(windows_.run_.length, length - place),
                 place};
        for (std::size_t spatial = 0; spatial < spatial_axes; ++spatial) {
            const std::int64_t at = added.coordinates[spatial] =
                windows_.origin_[spatial] + run.coordinates[spatial];
            least_[spatial] = count_ == 0 ? at : std::min(least_[spatial], at);
            most_[spatial] = count_ == 0 ? at : std::max(most_[spatial], at);
        }
        ++count_;
    }

    /// `offset` leads from the images' data to the matrix.
    template <int Bytes>
    TW_INLINE void copy_line(const Cursor& line, std::int64_t offset, std::byte* to) const {
        const Run& run = windows_.run_;
        const auto at = line.coordinates;
        const Range kept = run.spatial == unbounded
                               ? Range{0, run.length}
                               : windows_.inside(windows_.origin_[run.spatial] + at[run.spatial]);
        const auto is_inside = [&](const Spatial& first) {
            const auto along = [&](std::size_t spatial) {
                return static_cast<std::uint64_t>(first[spatial] + at[spatial]) <= last_[spatial];
            };
            return along(0) && along(1) && along(2);
        };
        const auto* const images = static_cast<const std::byte*>(windows_.images_.data);
        const std::int64_t stride = stride_;
        const std::span segments(segments_.data(), count_);
        offset += line.offset;

        if (stride == 1 && kept.size() == run.length && is_inside(least_) && is_inside(most_)) {
            for (const Segment& segment : segments) {
                copy_bytes(images + (offset + segment.offset + segment.begin) * Bytes,
                           (segment.end - segment.begin) * Bytes,
                           to + (segment.place + segment.begin) * Bytes);
            }
            return;
        }
        for (const Segment& segment : segments) {
            const auto element = [&](std::int64_t index) { return to + (segment.place + index) * Bytes; };
            const std::int64_t begin = std::max(segment.begin, kept.begin);
            const std::int64_t end = std::min(segment.end, kept.end);
            if (begin < end && is_inside(segment.coordinates)) {
                clear_elements<Bytes>(element(segment.begin), begin - segment.begin);
                copy_elements<Bytes>(images + (offset + segment.offset + begin * stride) * Bytes, stride,
                                     end - begin, element(begin));
                clear_elements<Bytes>(element(end), segment.end - end);
            } else {
                clear_elements<Bytes>(element(segment.begin), segment.end - segment.begin);
            }
        }
    }

private:
    struct Segment {
        std::int64_t offset;
        Spatial coordinates;
        std::int64_t begin;
        std::int64_t end;
        std::int64_t place;
    };
    static constexpr std::size_t most_segments = 64;

    const Windows& windows_;
    std::int64_t stride_;
    /// The last coordinates inside the images. As unsigned numbers, negative ones lie beyond them.
    std::array<std::uint64_t, spatial_axes> last_{};
    /// Of the segments' coordinates.
    Spatial least_{};
    Spatial most_{};
    std::size_t count_ = 0;
    std::array<Segment, most_segments> segments_;
};

template <int Bytes>
void Windows::copy(Position start, const Matrix& to) const {
    const std::int64_t offset = origin_offset_ + start.batch * images_.strides[Grid::group];
    Cursor run(run_.rest, start.column / run_.length);
    for (std::int64_t place = -(start.column % run_.length); place < to.columns;) {
        Segments segments(*this);
        for (; !segments.is_full() && place < to.columns; place += run_.length, run.advance()) {
            segments.add(run, place, to.columns);
        }
        Cursor line(lines_are_windows_ ? windows_ : terms_, start.row);
        for (std::int64_t row = 0; row < to.rows; ++row, line.advance()) {
            segments.copy_line<Bytes>(line, offset,
                                      static_cast<std::byte*>(to.data) + row * to.row_stride * Bytes);
        }
    }
}

void Windows::gather(Position start, const Matrix& to) const {
    switch (size_in_bits(images_.dtype)) {
    case 8:
        return copy<1>(start, to);
    case 16:
        return copy<2>(start, to);
    case 32:
        return copy<4>(start, to);
    default:
        return copy<8>(start, to);
    }
}

} // namespace tilework::detail::cpu
