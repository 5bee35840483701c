// What all recipes share.
#include "backend/gpu/conv/recipe.hpp"

#include <algorithm>

#include "backend/gpu/operand_path.hpp"

namespace tilework::detail::gpu {

Grid Recipe::reserve(DType dtype, const std::array<std::int64_t, Grid::rank>& extents, Axes order) {
    Grid grid{.dtype = dtype, .extents = extents};
    std::int64_t stride = 1;
    for (auto axis = std::rbegin(order); axis != std::rend(order); ++axis) {
        grid.strides[*axis] = extents[*axis] > 1 ? stride : 0;
        // A recipe this large is refused, so its size only must not wrap round.
        constexpr std::int64_t beyond_any_memory = std::int64_t{1} << 50;
        stride = extents[*axis] > beyond_any_memory / stride ? beyond_any_memory : stride * extents[*axis];
    }
    const std::size_t offset = workspace.reserve(bytes_of(dtype, stride));
    grid.data = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(memory) + offset);
    return grid;
}

Grid Recipe::pack_images(const Grid& images, std::int64_t channels, std::int64_t width, std::int64_t lead) {
    // Phases that are groups share their images.
    const Grid from = images.strides[Grid::group] == 0 ? slice(images, Grid::group, 0, 1) : images;
    std::array<std::int64_t, Grid::rank> extents = from.extents;
    extents[Grid::channel] = channels;
    extents[Grid::width] = width;
    Grid copy = reserve(images.dtype, extents,
                        {Grid::item, Grid::depth, Grid::height, Grid::width, Grid::group, Grid::channel});
    steps.emplace_back(Packing{from, copy, lead});
    copy.extents[Grid::group] = images.groups();
    return copy;
}

void Recipe::note(std::string_view line) {
    if (std::ranges::find(notes, line) == notes.end()) {
        notes.push_back(line);
    }
}

Window window_of(const ConvProblem& problem) {
    const auto points = [](const Grid& grid) {
        return Spatial{grid.extents[Grid::depth], grid.extents[Grid::height], grid.extents[Grid::width]};
    };
    return {.images = problem.x,
            .geometry = problem.geometry,
            .pixels = points(problem.y),
            .taps = points(problem.w),
            .pitch = problem.x.channels(),
            .is_b = problem.direction == Direction::backward_weight};
}

bool has_whole_vectors(const Grid& grid) {
    bool whole = grid.strides[Grid::channel] == 1 && fills_vectors(grid.dtype, grid.channels()) &&
                 reinterpret_cast<std::uintptr_t>(grid.data) % kernel::vector_bytes == 0;
    for (std::size_t axis = 0; axis < Grid::rank; ++axis) {
        whole = whole && (axis == Grid::channel || fills_vectors(grid.dtype, grid.strides[axis]));
    }
    return whole;
}

DType input_type(const ConvProblem& problem) {
    return (problem.direction == Direction::backward_data ? problem.y : problem.x).dtype;
}

DType sum_type(const ConvProblem& problem) {
    const DType input = input_type(problem);
    return is_integer(input) ? DType::i32 : input == DType::f64 ? DType::f64 : DType::f32;
}

} // namespace tilework::detail::gpu
