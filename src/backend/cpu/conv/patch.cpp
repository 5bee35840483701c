// Copies a patch with its padding, in the type of the sums, so that one micro-kernel serves every geometry.
#include "backend/cpu/conv/patch.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {
namespace {

using kernel::divide_up;
using kernel::round_up;
using enum Grid::Axis;

/// The bytes of the copies of x, w and y, and of the offsets of terms and windows.
std::array<std::int64_t, 5> buffer_bytes(const ConvProblem& problem, const Patching& patching) {
    const auto values = [&](std::int64_t size) {
        return round_up<std::int64_t>(size * patching.arithmetic->element_bytes, cache_line_bytes);
    };
    const auto offsets = [](std::int64_t count) {
        return round_up<std::int64_t>(count, stencil_rows) * std::int64_t{sizeof(std::int64_t)};
    };
    return {values(patching.input_size), values(patching.filter_size), values(patching.output_size),
            offsets(problem.w.channels() * problem.w.points()),
            offsets(patching.windows[0] * patching.windows[1] * patching.windows[2])};
}

/// Lists the offsets in a box with these strides, and returns their number. Zeros fill the last tile.
std::int64_t list_offsets(const std::array<std::int64_t, 4>& extents,
                          const std::array<std::int64_t, 4>& strides, std::int64_t* offsets) {
    std::int64_t count = 1;
    offsets[0] = 0;
    for (std::size_t axis = extents.size(); axis-- > 0;) {
        for (std::int64_t index = count; index < count * extents[axis]; ++index) {
            offsets[index] = offsets[index - count] + strides[axis];
        }
        count *= extents[axis];
    }
    std::fill(offsets + count, offsets + round_up<std::int64_t>(count, stencil_rows), 0);
    return count;
}

} // namespace

std::int64_t Patch::scratch_bytes(const ConvProblem& problem, const Patching& patching) {
    const std::array bytes = buffer_bytes(problem, patching);
    return round_up<std::int64_t>(std::accumulate(bytes.begin(), bytes.end(), std::int64_t{0}),
                                  cache_line_bytes);
}

Patch::Patch(const ConvProblem& problem, const Patching& patching, std::byte* scratch)
    : problem_(problem), patching_(patching), arithmetic_(*patching.arithmetic),
      terms_(problem.w.channels() * problem.w.points()) {
    const std::array bytes = buffer_bytes(problem, patching);
    inputs_ = scratch;
    filters_ = inputs_ + bytes[0];
    outputs_ = filters_ + bytes[1];
    term_offsets_ = reinterpret_cast<std::int64_t*>(outputs_ + bytes[2]);
    window_offsets_ = reinterpret_cast<std::int64_t*>(outputs_ + bytes[2] + bytes[3]);
}

std::byte* Patch::element(std::byte* memory, std::int64_t offset) const {
    return memory + offset * arithmetic_.element_bytes;
}

void Patch::load(std::int64_t block, std::int64_t index) {
    const Grid& y = problem_.y;
    first_ = {block * patching_.groups};
    extents_ = {std::min(patching_.groups, y.groups() - first_[group]), 1, y.channels()};
    for (std::size_t spatial = spatial_axes; spatial-- > 0;) {
        const std::size_t axis = depth + spatial;
        first_[axis] = index % patching_.patches[spatial] * patching_.windows[spatial];
        extents_[axis] = std::min(patching_.windows[spatial], y.extents[axis] - first_[axis]);
        index /= patching_.patches[spatial];
    }
    first_[item] = index;

    if (!listed_windows_) {
        // Idle lanes would otherwise multiply what the scratch held before, and subnormals are slow.
        std::memset(inputs_, 0, reinterpret_cast<std::byte*>(term_offsets_) - inputs_);
        list_terms();
    }
    list_windows();
    if (terms_ > 0) {
        clear_padding();
        const Grid& x = problem_.x;
        Grid to = patching_.inputs;
        to.data = inputs_;
        load_stretches(box(x, {first_[group], first_[item]}, {extents_[group], 1, x.channels()}), to, 0);
    }
}

std::int64_t Patch::count_stretches(std::size_t spatial) const {
    return patching_.by_tap[spatial] ? problem_.w.extents[depth + spatial] : 1;
}

Patch::Stretch Patch::stretch(std::size_t spatial, std::int64_t tap) const {
    const std::size_t axis = depth + spatial;
    const std::int64_t stride = problem_.geometry.stride[spatial];
    const std::int64_t dilation = problem_.geometry.dilation[spatial];
    const bool by_tap = patching_.by_tap[spatial];
    const std::int64_t step = by_tap ? stride : 1;
    const std::int64_t first = first_[axis] * stride + tap * dilation - problem_.geometry.padding[spatial];
    const std::int64_t wanted =
        by_tap ? extents_[axis]
               : (extents_[axis] - 1) * stride + (problem_.w.extents[axis] - 1) * dilation + 1;
    const auto before = [&](std::int64_t edge) {
        return std::min(divide_up(std::max<std::int64_t>(edge - first, 0), step), wanted);
    };
    const std::int64_t skipped = before(0);
    const std::int64_t count = before(problem_.x.extents[axis]) - skipped;
    return {first + skipped * step, count, step, tap * patching_.tap_step[spatial] + skipped, count < wanted};
}

/// Loads leave the padding alone, so it stays clear for as long as patches lie at the same place of their
/// images.
void Patch::clear_padding() {
    bool is_clipped = false;
    for (std::size_t spatial = 0; spatial < spatial_axes; ++spatial) {
        is_clipped = is_clipped || stretch(spatial, 0).is_clipped ||
                     stretch(spatial, count_stretches(spatial) - 1).is_clipped;
    }
    const Spatial place = {first_[depth], first_[height], first_[width]};
    if (is_clipped && cleared_for_ != place) {
        std::memset(inputs_, 0, patching_.input_size * arithmetic_.element_bytes);
    }
    cleared_for_ = place;
}

// NOLINTNEXTLINE(misc-no-recursion): once for each axis.
void Patch::load_stretches(const Grid& from, const Grid& to, std::size_t spatial) const {
    if (spatial == spatial_axes) {
        load_box(arithmetic_, from, to, patching_.lane_axis());
        return;
    }
    const std::size_t axis = depth + spatial;
    for (std::int64_t tap = 0; tap < count_stretches(spatial); ++tap) {
        if (const Stretch part = stretch(spatial, tap); part.count > 0) {
            Grid moved = to;
            moved.data = element(static_cast<std::byte*>(to.data), part.place * to.strides[axis]);
            load_stretches(slice(from, axis, part.first, part.count, part.step), moved, spatial + 1);
        }
    }
}

void Patch::list_terms() {
    const GridIndex& taps = problem_.w.extents;
    const GridIndex& strides = patching_.inputs.strides;
    const Spatial& step = patching_.tap_step;
    if (terms_ > 0) {
        list_offsets(
            {taps[channel], taps[depth], taps[height], taps[width]},
            {strides[channel], step[0] * strides[depth], step[1] * strides[height], step[2] * strides[width]},
            term_offsets_);
    }
}

void Patch::list_windows() {
    const Spatial windows = {extents_[depth], extents_[height], extents_[width]};
    if (std::exchange(listed_windows_, windows) == windows) {
        return;
    }
    const GridIndex& strides = patching_.inputs.strides;
    const Spatial& step = patching_.window_step;
    const std::int64_t across = patching_.lanes == Lanes::groups ? step[2] * strides[width] : patching_.width;
    steps_ = list_offsets({1, windows[0], windows[1], patching_.steps_across(windows[2])},
                          {0, step[0] * strides[depth], step[1] * strides[height], across}, window_offsets_);
}

void Patch::load_filters() {
    if (terms_ == 0 || std::exchange(first_group_of_filters_, first_[group]) == first_[group]) {
        return;
    }
    GridIndex extents = problem_.w.extents;
    extents[group] = extents_[group];
    const Grid from = box(problem_.w, {first_[group]}, extents);
    Grid to = filters_of(patching_, extents, patching_.width);
    to.data = filters_;
    if (patching_.lanes == Lanes::groups) {
        load_box(arithmetic_, from, to, group);
        return;
    }
    // Each group in turn is repeated in all lanes.
    for (std::int64_t index = 0; index < from.groups(); ++index) {
        Grid repeated = slice(from, group, index, 1);
        Grid lanes = slice(to, group, index, 1);
        repeated.extents[group] = patching_.width;
        lanes.strides[group] = 1;
        load_box(arithmetic_, repeated, lanes, group);
    }
}

void Patch::run_stencils(bool for_weights) const {
    const std::int64_t groups = patching_.lanes == Lanes::groups ? 1 : extents_[group];
    const std::int64_t filters = extents_[channel];
    const std::int64_t filter_stride = round_up<std::int64_t>(terms_, stencil_rows) * patching_.width;
    const std::int64_t output_stride = outputs_of(patching_, extents_).strides[channel];
    for (std::int64_t index = 0; index < groups; ++index) {
        Stencil stencil{.filters = filters,
                        .rows = steps_,
                        .terms = terms_,
                        .width = patching_.width,
                        .inputs = element(inputs_, index * patching_.inputs.strides[group]),
                        .row_offsets = window_offsets_,
                        .term_offsets = term_offsets_,
                        .weights_stride = filter_stride,
                        .sums_stride = output_stride};
        std::byte* weights = element(filters_, index * filters * filter_stride);
        std::byte* sums = element(outputs_, index * filters * output_stride);
        if (for_weights) {
            std::swap(stencil.rows, stencil.terms);
            std::swap(stencil.row_offsets, stencil.term_offsets);
            std::swap(stencil.weights_stride, stencil.sums_stride);
            std::swap(weights, sums);
        }
        stencil.weights = weights;
        stencil.sums = sums;
        arithmetic_.apply_stencil(stencil);
    }
}

Grid Patch::convolve() {
    load_filters();
    run_stencils(false);
    Grid sums = outputs_of(patching_, extents_);
    sums.data = outputs_;
    return sums;
}

const void* Patch::correlate() {
    Grid gradients = outputs_of(patching_, extents_);
    gradients.data = outputs_;
    load_box(arithmetic_, box(problem_.y, first_, extents_), gradients, patching_.lane_axis());
    run_stencils(true);
    return filters_;
}

void* Patch::add_lanes(void* sums) {
    const std::int64_t rows = patching_.filter_size / patching_.width;
    std::memset(filters_, 0, rows * arithmetic_.element_bytes);
    arithmetic_.reduce(Sink::Kind::row_sums, {sums, patching_.width}, rows, patching_.width, filters_);
    return filters_;
}

} // namespace tilework::detail::cpu
