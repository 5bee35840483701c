// The steps of a convolution on a GPU, and the copies that they keep in the workspace.
#pragma once

#include <string>
#include <vector>

#include "backend/gpu/arguments.hpp"
#include "backend/gpu/conv/steps.hpp"

namespace tilework::detail::gpu {

/// What loads the windows.
enum class Loader : std::uint8_t { tma, threads, depthwise };

/// Problems of one form have the same steps, but for their addresses.
struct Recipe {
    std::vector<ConvStep> steps;
    std::vector<std::string_view> notes;
    WorkspaceLayout workspace;
    /// Null while planning.
    void* memory = nullptr;

    /// Room for a grid whose axes lie in this order, the slowest first.
    Grid reserve(DType dtype, const std::array<std::int64_t, Grid::rank>& extents, Axes order);

    /// Adds the step that copies the grid to channels last, with so many of them and such a width.
    Grid pack_images(const Grid& images, std::int64_t channels, std::int64_t width, std::int64_t lead = 0);

    void note(std::string_view line);
};

/// With the mainloops. `loader` is `tma` or `threads`.
Recipe window_recipe(const Gpu& gpu, const ConvProblem& problem, Loader loader, void* workspace);

/// Whether sums of single products beat a matrix instruction. The problem has terms.
bool has_narrow_groups(ConvProblem problem);

/// Each phase `has_channels_in_one_axis`, unless it is a weight gradient.
Recipe depthwise_recipe(const Gpu& gpu, const ConvProblem& problem, void* workspace);

/// Adds the step for a forward problem or a weight gradient that has no terms.
void add_epilogue_of_zeros(Recipe& recipe, const Gpu& gpu, const ConvProblem& problem);

/// Of a forward problem or a weight gradient, with x as it is.
Window window_of(const ConvProblem& problem);

/// Whether the channels are contiguous, and each pixel's start and end on multiples of 16 bytes.
bool has_whole_vectors(const Grid& grid);

/// Of the images that are multiplied, and of the sums of the products.
DType input_type(const ConvProblem& problem);
DType sum_type(const ConvProblem& problem);

} // namespace tilework::detail::gpu
