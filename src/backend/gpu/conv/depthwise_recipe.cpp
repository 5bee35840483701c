// Makes a convolution with narrow groups into the steps that need no matrix instruction.
#include <algorithm>
#include <cstdlib>

#include "backend/gpu/conv/finishing.hpp"
#include "backend/gpu/conv/recipe.hpp"

namespace tilework::detail::gpu {
namespace {

using enum Grid::Axis;

/// The taps of the usual filter.
constexpr int gradient_rows = 9;
constexpr int most_columns = 8;

/// The channels of all groups as those of one, if each has one.
Grid across_groups(const Grid& grid) {
    return exchanged(grid, group, channel);
}

bool has_vectors_across_groups(const Grid& grid) {
    return grid.channels() == 1 && has_whole_vectors(across_groups(grid));
}

bool has_channels_last(const Grid& y) {
    const std::int64_t along_channels = std::abs(y.strides[y.channels() > 1 ? channel : group]);
    return along_channels != 0 &&
           std::ranges::none_of(std::array{item, depth, height, width}, [&](Grid::Axis axis) {
               return y.extents[axis] > 1 && std::abs(y.strides[axis]) < along_channels;
           });
}

/// Neighbouring lanes take neighbours in `leading`, the tensor that moves the most bytes.
kernel::DepthwiseShape shape_for(const Gpu& gpu, const DepthwiseInputs& inputs, const Grid& leading,
                                 bool in_vectors) {
    const int lanes = gpu.target->family.wave_size;
    const int axes = inputs.window.axes();
    if (in_vectors) {
        const int columns = std::min(kernel::vector_bytes / size_in_bytes(inputs.other.dtype), most_columns);
        // Eight vectors fill a cache line, unless many of them would lie past the last column.
        const std::int64_t vectors = inputs.columns() / columns;
        return {axes, lanes, vectors % 8 == 0 || vectors > 32 ? 8 : 4, 4, columns, false};
    }
    return has_channels_last(leading) ? kernel::DepthwiseShape{axes, lanes, 16, 8, 1, true}
                                      : kernel::DepthwiseShape{axes, lanes, 1, 4, 2, true};
}

void add_forward(Recipe& recipe, const Gpu& gpu, const ConvProblem& phase) {
    const GemmProblem finishing = finishing_of(phase, Grouping::columns);
    DepthwiseForward step{
        {window_of(phase), phase.w, phase.y.channels(), {}}, finishing.d, finishing.epilogue};
    if (phase.has_no_terms()) {
        // Nothing is loaded, so the output alone decides.
        step.window.images.extents[channel] = step.window.pitch = 0;
        step.shape =
            shape_for(gpu, step, phase.y, has_channels_last(phase.y) && step.columns() % most_columns == 0);
    } else {
        const bool in_vectors = phase.y.channels() == 1 && has_vectors_across_groups(phase.x);
        step.shape = shape_for(gpu, step, phase.x, in_vectors);
        if (in_vectors && !has_vectors_across_groups(phase.w)) {
            step.other = across_groups(
                recipe.pack_images(across_groups(phase.w), phase.w.groups(), phase.w.extents[width]));
            recipe.note("a pass copies the filters to channels last");
        }
    }
    recipe.steps.emplace_back(std::move(step));
}

void add_gradient(Recipe& recipe, const Gpu& gpu, const ConvProblem& problem) {
    const Grid sums =
        recipe.reserve(sum_type(problem), problem.w.extents, {depth, height, width, channel, group, item});
    DepthwiseGradient step{{window_of(problem), problem.y, problem.y.channels(), {}}, {}};
    step.sums = {sums.data, sums.dtype, step.window.columns(), step.columns(), step.columns(), 1};
    step.shape = shape_for(gpu, step, problem.x,
                           has_vectors_across_groups(problem.x) && has_vectors_across_groups(problem.y));
    step.shape.rows = gradient_rows;
    recipe.steps.emplace_back(step);
    recipe.steps.emplace_back(finishing_of(problem, sums));
}

} // namespace

void add_epilogue_of_zeros(Recipe& recipe, const Gpu& gpu, const ConvProblem& problem) {
    if (problem.direction == Direction::forward && has_channels_in_one_axis(problem)) {
        add_forward(recipe, gpu, problem);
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
            add_forward(recipe, gpu, phase);
        } else {
            add_gradient(recipe, gpu, phase);
        }
    }
    return recipe;
}

} // namespace tilework::detail::gpu
