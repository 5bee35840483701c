// Lays out and prices patches of several shapes.
#include "backend/cpu/conv/patches.hpp"

#include <algorithm>

#include "backend/cpu/conv/windows.hpp"
#include "backend/cpu/gemm/blocking.hpp"
#include "backend/cpu/processor.hpp"
#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {
namespace {

using kernel::divide_up;
using kernel::round_up;

/// A step waits for its load, which takes longer where half of them cross a cache line, unless filters share
/// it.
constexpr double aligned_step_cycles = 0.8;
constexpr double unaligned_step_cycles = 1.2;
constexpr double shared_step_cycles = 0.6;
/// To start and store a tile of sums, in steps.
constexpr std::int64_t start_sums_steps = 3;
constexpr double start_patch_cycles = 600;
/// Until the hardware has begun to fetch a row of an image ahead.
constexpr double start_row_cycles = 60;
/// Copies that are larger than a first-level cache are read more slowly.
constexpr std::int64_t near_bytes = std::int64_t{32} << 10;
constexpr double far_vector_cycles = 1;

/// Bytes are multiplied as floats, in a type that holds every sum exactly.
DType type_of_sums(const ConvProblem& problem) {
    constexpr std::int64_t most_terms_in_f32 = (1 << 24) / (255 * 255);
    const Grid& w = problem.w;
    const DType input = problem.x.dtype;
    return input == DType::f64 || (is_integer(input) && w.channels() * w.points() > most_terms_in_f32)
               ? DType::f64
               : DType::f32;
}

/// The groups in a block: whole cache lines of an image with its channels last, and fewer for long filters.
std::int64_t block_of_groups(const ConvProblem& problem, const Arithmetic& arithmetic, Lanes lanes) {
    constexpr std::int64_t few_weights = 32;
    constexpr std::int64_t most_lines = 10;
    constexpr std::int64_t least_pixels = 1024;
    const Grid& w = problem.w;
    const std::int64_t line = cache_line_bytes / arithmetic.element_bytes;
    if (lanes == Lanes::groups) {
        const bool adjacent = problem.x.strides[Grid::group] == 1;
        const std::int64_t lines = !adjacent                                              ? 1
                                   : w.items() * w.channels() * w.points() <= few_weights ? most_lines
                                                                                          : 2;
        return even_part(w.groups(), lines * line, arithmetic.lanes);
    }
    const std::int64_t wanted = problem.x.strides[Grid::width] == 1
                                    ? least_pixels / (problem.y.points() * w.channels())
                                    : divide_up(line, std::min(w.channels(), w.items()));
    return std::clamp<std::int64_t>(wanted, 1, w.groups());
}

/// The stencils that run one after another for each filter.
std::int64_t groups_in_turn(const Patching& patching) {
    return patching.lanes == Lanes::groups ? 1 : patching.groups;
}

std::int64_t steps_in_patch(const Patching& patching) {
    return patching.windows[0] * patching.windows[1] * patching.steps_across(patching.windows[2]);
}

void lay_out(const ConvProblem& problem, Patching& patching) {
    const Geometry& geometry = problem.geometry;
    const Grid& w = problem.w;
    Grid& inputs = patching.inputs = {.dtype = patching.arithmetic->dtype};
    inputs.strides[Grid::group] = 1;
    // Loads from the same place in several cache lines meet in one bank, so pixels take an odd number of
    // vectors.
    const std::int64_t lanes = patching.arithmetic->lanes;
    const bool spreads = lanes * patching.arithmetic->element_bytes < cache_line_bytes;
    std::int64_t size = patching.lanes == Lanes::groups ? patching.width | (spreads ? lanes : 0) : 1;
    for (std::size_t spatial = spatial_axes; spatial-- > 0;) {
        const std::size_t axis = Grid::depth + spatial;
        const bool in_lanes = axis == patching.lane_axis();
        const std::int64_t taps = std::max<std::int64_t>(w.extents[axis], 1);
        const std::int64_t windows = round_up(patching.windows[spatial], in_lanes ? patching.width : 1);
        const std::int64_t span =
            (windows - 1) * geometry.stride[spatial] + (taps - 1) * geometry.dilation[spatial] + 1;
        // Lanes must be adjacent. Those past the last window add to a weight's sum, so there x must be 0 too.
        const bool has_idle_lanes =
            problem.direction == Direction::backward_weight && problem.y.extents[axis] % patching.width != 0;
        const bool by_tap =
            windows * taps < span || (in_lanes && (geometry.stride[spatial] > 1 || has_idle_lanes));
        patching.by_tap[spatial] = by_tap;
        patching.window_step[spatial] = by_tap ? 1 : geometry.stride[spatial];
        patching.tap_step[spatial] = by_tap ? windows : geometry.dilation[spatial];
        patching.patches[spatial] = divide_up(problem.y.extents[axis], patching.windows[spatial]);
        inputs.extents[axis] = by_tap ? windows * taps : span;
        inputs.strides[axis] = size;
        // Loads end with up to a vector of zeros.
        size *= inputs.extents[axis] + (in_lanes ? patching.width - 1 : 0);
    }
    inputs.strides[Grid::channel] = size;
    size *= w.channels();
    inputs.strides[Grid::group] = patching.lanes == Lanes::groups ? 1 : size;

    const std::int64_t each = groups_in_turn(patching) * w.items() * patching.width;
    patching.input_size = size * groups_in_turn(patching);
    patching.filter_size = each * round_up<std::int64_t>(w.channels() * w.points(), stencil_rows);
    patching.output_size = each * round_up<std::int64_t>(steps_in_patch(patching), stencil_rows);
}

std::int64_t bytes_in_cache(const Patching& patching) {
    return (patching.input_size + patching.filter_size + patching.output_size) *
           patching.arithmetic->element_bytes;
}

double patch_cycles(const ConvProblem& problem, const Patching& patching) {
    const Arithmetic& arithmetic = *patching.arithmetic;
    const Grid& w = problem.w;
    const std::int64_t groups = std::min(patching.groups, w.groups());
    Grid x = problem.x;
    Grid y = problem.y;
    x.extents = {groups, 1, x.channels()};
    y.extents = {groups, 1, y.channels()};
    double boxes = 1;
    for (std::size_t spatial = 0; spatial < spatial_axes; ++spatial) {
        const std::size_t axis = Grid::depth + spatial;
        const bool by_tap = patching.by_tap[spatial];
        y.extents[axis] = std::min(patching.windows[spatial], problem.y.extents[axis]);
        x.extents[axis] =
            std::min(by_tap ? y.extents[axis] : patching.inputs.extents[axis], problem.x.extents[axis]);
        x.strides[axis] *= by_tap ? problem.geometry.stride[spatial] : 1;
        boxes *= by_tap ? static_cast<double>(w.extents[axis]) : 1;
    }
    const double moving = boxes * moving_cycles(arithmetic, x, patching.inputs, patching.lane_axis()) +
                          moving_cycles(arithmetic, y, outputs_of(patching, y.extents), patching.lane_axis());

    const bool is_forward = problem.direction == Direction::forward;
    const std::int64_t terms = w.channels() * w.points();
    const std::int64_t steps =
        (is_forward ? patching.output_size * (terms + start_sums_steps)
                    : patching.filter_size * (steps_in_patch(patching) + 2 * start_sums_steps)) /
        arithmetic.lanes;
    const std::int64_t far_vectors = bytes_in_cache(patching) > near_bytes
                                         ? (patching.input_size + patching.output_size) / arithmetic.lanes
                                         : 0;
    const double step_cycles = w.items() > 1                     ? shared_step_cycles
                               : patching.lanes == Lanes::groups ? aligned_step_cycles
                                                                 : unaligned_step_cycles;
    const std::int64_t rows =
        x.extents[Grid::depth] * x.extents[Grid::height] + y.extents[Grid::depth] * y.extents[Grid::height];
    return start_patch_cycles + static_cast<double>(rows) * start_row_cycles + moving +
           static_cast<double>(far_vectors) * far_vector_cycles + static_cast<double>(steps) * step_cycles;
}

/// Sizes that cut the extent into equal parts, near the multiples of a tile of sums.
std::vector<std::int64_t> sizes_to_try(std::int64_t extent, std::int64_t unit) {
    constexpr std::int64_t most_units = 2048;
    std::vector<std::int64_t> sizes;
    for (std::int64_t units = 1; units <= most_units && (sizes.empty() || sizes.back() < extent);
         units *= units < stencil_rows ? 3 : 2) {
        sizes.push_back(even_part(extent, units * unit, unit));
    }
    return sizes;
}

/// Enough for many threads, and each long enough to hide the adding of its sums.
std::int64_t count_slices(const Patching& patching, std::int64_t patches) {
    constexpr std::int64_t most_tasks = 32;
    constexpr double least_slice_cycles = 100'000;
    const double worthwhile = patching.cycles / static_cast<double>(patching.blocks) / least_slice_cycles;
    const std::int64_t most = std::min(
        {most_tasks / patching.blocks, patches,
         most_buffer_bytes / patching.arithmetic->element_bytes / (patching.blocks * patching.filter_size)});
    return static_cast<std::int64_t>(std::max(std::min(worthwhile, static_cast<double>(most)), 1.0));
}

} // namespace

Grid outputs_of(const Patching& patching, const GridIndex& extents) {
    const std::int64_t across = patching.steps_across(extents[Grid::width]) * patching.width;
    const std::int64_t filter =
        round_up<std::int64_t>(steps_in_patch(patching), stencil_rows) * patching.width;
    const bool of_groups = patching.lanes == Lanes::groups;
    return {nullptr,
            patching.arithmetic->dtype,
            extents,
            {of_groups ? 1 : filter * extents[Grid::channel], 0, filter, across * extents[Grid::height],
             across, of_groups ? patching.width : 1}};
}

Grid filters_of(const Patching& patching, const GridIndex& extents, std::int64_t width) {
    Grid filters{.dtype = patching.arithmetic->dtype, .extents = extents};
    std::int64_t terms = 1;
    for (const std::size_t axis : channels_first) {
        filters.strides[axis] = terms * width;
        terms *= extents[axis];
    }
    filters.strides[Grid::item] = round_up<std::int64_t>(terms, stencil_rows) * width;
    filters.strides[Grid::group] =
        patching.lanes == Lanes::groups ? 1 : filters.strides[Grid::item] * filters.items();
    return filters;
}

std::optional<Patching> choose_patching(const ConvProblem& problem, std::span<const Arithmetic> arithmetic,
                                        Lanes lanes) {
    const Grid& y = problem.y;
    Patching patching{.arithmetic = &find_arithmetic(arithmetic, type_of_sums(problem)), .lanes = lanes};
    patching.groups = block_of_groups(problem, *patching.arithmetic, lanes);
    patching.width = lanes == Lanes::groups ? patching.groups : patching.arithmetic->lanes;
    patching.blocks = divide_up(y.groups(), patching.groups);

    const std::int64_t room = std::min(caches().level2_bytes, most_buffer_bytes) / 2;
    const std::vector heights = sizes_to_try(y.extents[Grid::height], 1);
    const std::vector widths =
        sizes_to_try(y.extents[Grid::width], lanes == Lanes::pixels ? patching.width : 1);
    std::optional<Patching> best;
    for (const std::int64_t depth : sizes_to_try(y.extents[Grid::depth], 1)) {
        for (const std::int64_t height : heights) {
            for (const std::int64_t width : widths) {
                patching.windows = {depth, height, width};
                lay_out(problem, patching);
                if (bytes_in_cache(patching) > room) {
                    break;
                }
                patching.cycles =
                    patch_cycles(problem, patching) *
                    static_cast<double>(patching.blocks * y.items() * patching.patches_in_image());
                if (!best || patching.cycles < best->cycles) {
                    best = patching;
                }
            }
        }
    }
    if (best && problem.direction == Direction::backward_weight) {
        best->slices = count_slices(*best, y.items() * best->patches_in_image());
    }
    return best;
}

} // namespace tilework::detail::cpu
