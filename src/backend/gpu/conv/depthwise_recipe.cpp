// Makes a convolution with narrow groups into the steps that need no matrix instruction.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "backend/gpu/conv/finishing.hpp"
#include "backend/gpu/conv/recipe.hpp"

namespace tilework::detail::gpu {
namespace {

using enum Grid::Axis;

/// Up to this many products of channels in a group, a matrix instruction would be nearly empty.
constexpr std::int64_t most_gathered_pairs = 16;
/// Up to this many in all, a copy with whole vectors for pixels could also outgrow the unfolded input.
constexpr std::int64_t most_ungrouped_pairs = 4;
/// These keep a lane within its registers.
constexpr int most_columns = 8;
constexpr int most_gradient_sums = 96;
constexpr std::int64_t most_taps_in_a_set = 7;
constexpr std::int64_t largest_step = 2;

int widest_columns(DType dtype) {
    return std::min(kernel::vector_bytes / size_in_bytes(dtype), most_columns);
}

/// Whether the channels of all groups, which are along `channels`, are whole vectors of whole groups.
bool has_groups_in_vectors(Grid grid, Grid::Axis channels = channel) {
    grid = exchanged(grid, channel, channels);
    const bool fits =
        joint_stride(grid, {group, channel}) == 1 && widest_columns(grid.dtype) % grid.channels() == 0;
    grid.extents[channel] *= grid.groups();
    grid.strides[channel] = 1;
    return fits && has_whole_vectors(slice(grid, group, 0, 1));
}

/// Of a forward problem or a weight gradient.
bool runs_in_vectors(const ConvProblem& problem) {
    return problem.x.channels() == problem.y.channels() && has_groups_in_vectors(problem.x) &&
           (problem.direction == Direction::forward || has_groups_in_vectors(problem.y));
}

bool has_channels_last(const Grid& y) {
    const std::int64_t along_channels = std::abs(y.strides[y.channels() > 1 ? channel : group]);
    return along_channels != 0 &&
           std::ranges::none_of(std::array{item, depth, height, width}, [&](Grid::Axis axis) {
               return y.extents[axis] > 1 && std::abs(y.strides[axis]) < along_channels;
           });
}

/// The tensor that moves the most bytes. Neighbouring lanes should take neighbours in it.
const Grid& leading(const ConvProblem& problem) {
    return problem.has_no_terms() ? problem.y : problem.x;
}

/// A lane's stretch runs along the width, and its neighbours take the next lines. So with channels first, the
/// two axes change places.
ConvProblem oriented(ConvProblem problem) {
    if (!has_channels_last(leading(problem)) && problem.y.extents[height] > 1) {
        for_each_grid(problem, [](Grid& grid) { grid = exchanged(grid, height, width); });
        for (Spatial* values :
             {&problem.geometry.stride, &problem.geometry.dilation, &problem.geometry.padding}) {
            std::swap((*values)[1], (*values)[2]);
        }
    }
    return problem;
}

/// A lane has `columns` of them. `other` is the filters or the output's gradient.
DepthwiseInputs inputs_of(const Gpu& gpu, const ConvProblem& problem, const Grid& other, int columns) {
    constexpr int line_bytes = 128;
    DepthwiseInputs inputs{window_of(problem), other, problem.y.channels(), {}};
    Window& window = inputs.window;
    kernel::DepthwiseShape& shape = inputs.shape;
    shape = {.axes = window.axes(),
             .lanes = gpu.target->family.wave_size,
             .lanes_across = has_channels_last(leading(problem)) ? 16 : 1,
             .pixels = 8,
             .columns = columns};
    if (columns > 1) {
        // The lanes across fill a cache line, unless many of them would lie past the last column.
        const int in_line = std::min(line_bytes / size_in_bytes(other.dtype) / columns, 16);
        const std::int64_t loads = inputs.columns() / columns;
        shape.lanes_across =
            loads % in_line == 0 || loads > 4 * std::int64_t{in_line} ? in_line : in_line / 2;
        shape.pixels = 4;
    }
    if (problem.has_no_terms()) {
        window.images.extents[channel] = window.pitch = 0;
        return inputs;
    }
    if (columns > 1) {
        shape.group_width = static_cast<int>(window.pitch);
        window.images.extents[channel] = window.pitch = 1;
    }
    const std::int64_t taps = window.taps.back();
    if (taps > 1 && taps <= most_taps_in_a_set && window.geometry.dilation.back() == 1 &&
        window.geometry.stride.back() <= largest_step &&
        (!window.is_b || taps * shape.group_width * columns <= most_gradient_sums)) {
        shape.taps = static_cast<int>(std::exchange(window.taps.back(), 1));
        shape.step = static_cast<int>(window.geometry.stride.back());
    }
    return inputs;
}

/// Copies the filters so that those of all groups are contiguous. To the pass, the groups are a line's
/// pixels.
Grid pack_filters(Recipe& recipe, const Grid& w) {
    const Grid copy = recipe.reserve(w.dtype, w.extents, {depth, height, width, channel, group, item});
    const auto for_pass = [](const Grid& grid) {
        return exchanged(exchanged(grid, item, channel), group, width);
    };
    recipe.steps.emplace_back(Packing{for_pass(w), for_pass(copy)});
    recipe.note("a pass copies the filters to channels last");
    return copy;
}

void add_forward(Recipe& recipe, const Gpu& gpu, const ConvProblem& phase) {
    const int widest = widest_columns(phase.x.dtype);
    // With no terms nothing is loaded, so the output alone decides.
    const bool in_vectors = phase.has_no_terms() ? has_channels_last(phase.y) &&
                                                       phase.y.groups() * phase.y.channels() % widest == 0
                                                 : runs_in_vectors(phase);
    const bool packs = in_vectors && !phase.has_no_terms() && !has_groups_in_vectors(phase.w, item);
    const GemmProblem finishing = finishing_of(phase, Grouping::columns);
    recipe.steps.emplace_back(DepthwiseForward{
        inputs_of(gpu, phase, packs ? pack_filters(recipe, phase.w) : phase.w, in_vectors ? widest : 1),
        finishing.d, finishing.epilogue});
}

void add_gradient(Recipe& recipe, const Gpu& gpu, const ConvProblem& problem) {
    // A lane has a sum for each tap, so it takes fewer columns.
    const int columns = std::clamp(static_cast<int>(problem.x.channels()), 4, most_columns);
    const DepthwiseInputs inputs =
        inputs_of(gpu, problem, problem.y,
                  runs_in_vectors(problem) ? std::min(columns, widest_columns(problem.x.dtype)) : 1);
    const bool channel_first = inputs.shape.gathers() && inputs.shape.taps > 1;
    const Grid sums = recipe.reserve(
        sum_type(problem), problem.w.extents,
        {depth, height, channel_first ? channel : width, channel_first ? width : channel, group, item});
    recipe.steps.emplace_back(DepthwiseGradient{
        inputs,
        {sums.data, sums.dtype, sums.points() * sums.channels(), inputs.columns(), inputs.columns(), 1}});
    recipe.steps.emplace_back(finishing_of(problem, sums));
}

} // namespace

bool has_narrow_groups(ConvProblem problem) {
    const Grid& w = problem.w;
    if (problem.direction == Direction::backward_data) {
        std::swap(problem.x, problem.y);
        problem.direction = Direction::forward;
    }
    const std::int64_t pairs = w.items() * w.channels();
    return w.groups() == 1 ? pairs <= most_ungrouped_pairs
                           : w.channels() == 1 || pairs <= most_gathered_pairs || runs_in_vectors(problem);
}

void add_epilogue_of_zeros(Recipe& recipe, const Gpu& gpu, const ConvProblem& problem) {
    if (problem.direction == Direction::forward && has_channels_in_one_axis(problem)) {
        add_forward(recipe, gpu, oriented(problem));
    } else {
        recipe.steps.emplace_back(finishing_of(problem));
    }
}

Recipe depthwise_recipe(const Gpu& gpu, const ConvProblem& problem, void* workspace) {
    Recipe recipe;
    recipe.memory = workspace;
    for (const ConvProblem& phase : phases_of(problem)) {
        if (phase.has_no_terms()) {
            add_epilogue_of_zeros(recipe, gpu, phase);
        } else if (phase.direction == Direction::forward) {
            add_forward(recipe, gpu, oriented(phase));
        } else {
            add_gradient(recipe, gpu, oriented(phase));
        }
    }
    return recipe;
}

} // namespace tilework::detail::gpu
