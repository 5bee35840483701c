// Makes a convolution into products over windows, with copies of what a mainloop cannot load.
#include <algorithm>
#include <bit>

#include "backend/gpu/conv/finishing.hpp"
#include "backend/gpu/conv/recipe.hpp"
#include "backend/gpu/gemm/mainloop.hpp"
#include "backend/gpu/tensor_map.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::round_up;
using enum Grid::Axis;

/// One wgmma deep.
constexpr int narrowest_box = kernel::wgmma_depth_bytes;
/// A box of half the width costs about as much as this much more padding.
constexpr double narrow_box_penalty = 1.25;
/// In elements, of the widest type that TMA loads for a convolution.
constexpr std::int64_t tma_stride_limit = tma_stride_limit_bytes / std::int64_t{sizeof(float)};

class WindowRecipe {
public:
    WindowRecipe(const Gpu& gpu, const ConvProblem& problem, Loader loader, void* workspace)
        : gpu_(gpu), phases_(phases_of(problem)), by_tma_(loader == Loader::tma),
          element_(size_in_bytes(phases_.front().x.dtype)), vector_(kernel::vector_bytes / element_) {
        recipe_.memory = workspace;
    }

    Recipe build() {
        for (const ConvProblem& phase : phases_) {
            if (phase.has_no_terms()) {
                add_epilogue_of_zeros(recipe_, gpu_, phase);
            } else if (phase.direction == Direction::forward) {
                add_forward(phase, loadable_window(phase));
            } else {
                add_gradient(phase, loadable_window(phase));
            }
        }
        return std::move(recipe_);
    }

private:
    /// Past a group's last channel TMA finds the next group's, which must not be multiplied even by zeros.
    [[nodiscard]] bool needs_whole_boxes(const ConvProblem& phase) const {
        return by_tma_ && phase.direction == Direction::forward && phase.x.strides[group] != 0;
    }

    [[nodiscard]] bool can_load(const ConvProblem& phase) const {
        const Grid& x = phase.x;
        const auto ascends = [&](Grid::Axis axis) {
            return x.extents[axis] == 1 || (x.strides[axis] > 0 && x.strides[axis] < tma_stride_limit);
        };
        const bool suits_tma = std::ranges::all_of(std::array{item, depth, height, width}, ascends) &&
                               x.strides[group] >= 0 &&
                               (x.groups() - 1) * x.strides[group] <= max_slab_extent / 2;
        return has_whole_vectors(x) && (!by_tma_ || suits_tma) &&
               (!needs_whole_boxes(phase) || x.channels() * element_ % narrowest_box == 0);
    }

    [[nodiscard]] bool joins_taps(const ConvProblem& phase) const {
        return phases_.size() == 1 && phase.x.groups() == 1 && phase.x.channels() <= vector_ &&
               phase.w.extents[width] > 1 && phase.geometry.dilation.back() == 1;
    }

    /// With few channels, a row of taps counts as the channels of one tap. In a copy with the padding written
    /// out, each such row is contiguous, and overlaps the next.
    void join_taps(Window& window) {
        constexpr int word_bytes = 4;
        const std::int64_t stride = window.geometry.stride.back();
        tap_channels_ =
            static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(window.images.channels())));
        while (tap_channels_ * element_ < word_bytes || tap_channels_ * stride % vector_ != 0) {
            tap_channels_ *= 2;
        }
        const std::int64_t line =
            round_up((window.pixels.back() - 1) * stride + window.taps.back(), vector_ / tap_channels_);
        Grid& images = window.images;
        images = slice(recipe_.pack_images(images, tap_channels_, line, window.geometry.padding.back()),
                       width, 0, window.pixels.back(), stride);
        images.extents[channel] = window.taps.back() * tap_channels_;
        window.taps.back() = 1;
        window.geometry.stride.back() = 1;
        window.geometry.padding.back() = 0;
        recipe_.note(
            "a pass copies the images with their padding, so that each row of taps is loaded as one");
    }

    [[nodiscard]] int box_for(const ConvProblem& phase, std::int64_t channels) const {
        const auto padded = [&](int box) {
            return static_cast<double>(round_up<std::int64_t>(channels * element_, box));
        };
        int best = kernel::swizzle_bytes;
        double least = padded(best);
        double penalty = 1;
        for (int box = best / 2; box >= narrowest_box; box /= 2) {
            penalty *= narrow_box_penalty;
            if (padded(box) * penalty < least ||
                (needs_whole_boxes(phase) && channels * element_ % best != 0)) {
                best = box;
                least = padded(box) * penalty;
            }
        }
        return best;
    }

    Window loadable_window(const ConvProblem& phase) {
        Window window = window_of(phase);
        if (joins_taps(phase)) {
            join_taps(window);
        } else if (!can_load(phase)) {
            if (!copy_) {
                const std::int64_t unit = needs_whole_boxes(phase) ? narrowest_box / element_ : vector_;
                copy_ =
                    recipe_.pack_images(phase.x, round_up(phase.x.channels(), unit), phase.x.extents[width]);
                recipe_.note(
                    "a pass copies the images first; this kernel needs channels last, and pixels that "
                    "start and end on multiples of 16 bytes");
            }
            window.images = *copy_;
            window.images.extents[group] = phase.x.groups();
        }
        window.box_bytes = by_tma_ ? box_for(phase, window.images.channels()) : 0;
        window.pitch = round_up(window.images.channels(), by_tma_ ? window.box_bytes / element_ : vector_);
        return window;
    }

    /// Room for filters whose taps and channels are the window's columns.
    Grid reserve_filters(const Grid& w, DType dtype, const Window& window) {
        std::array<std::int64_t, Grid::rank> extents = w.extents;
        extents[channel] = tap_channels_ > 0 ? tap_channels_ : window.pitch;
        extents[width] = window.taps.back() * window.pitch / extents[channel];
        return recipe_.reserve(dtype, extents, {group, item, depth, height, width, channel});
    }

    /// With a row for each filter, if its elements are the window's columns.
    static std::optional<Matrix> in_columns(const Grid& filters, const Window& window) {
        return filters.points() * filters.channels() == window.columns()
                   ? as_matrix(filters, {group}, {item}, {depth, height, width, channel})
                   : std::nullopt;
    }

    void add_product(GemmProblem product, const ConvProblem& phase, const Matrix& other,
                     const Window& window) {
        product.a = window.is_b ? other : window.shape();
        product.b = window.is_b ? window.shape() : transposed(other);
        product.precision = phase.precision == Precision::tf32 ? Precision::tf32 : Precision::f32;
        product.window = std::make_shared<const Window>(window);
        if (phase.precision != product.precision) {
            recipe_.note("tf32x3 is allowed, but convolutions multiply in f32");
        }
        recipe_.steps.emplace_back(std::move(product));
    }

    void add_forward(const ConvProblem& phase, const Window& window) {
        std::optional<Matrix> filters = in_columns(phase.w, window);
        if (!filters) {
            const Grid copy = reserve_filters(phase.w, phase.w.dtype, window);
            recipe_.steps.emplace_back(Packing{phase.w, copy});
            recipe_.note("a pass copies the filters to the order of the windows");
            filters = in_columns(copy, window);
        }
        add_product(finishing_of(phase), phase, filters.value_or(Matrix{}), window);
    }

    void add_gradient(const ConvProblem& problem, const Window& window) {
        const auto by_pixels = [](const Grid& y) {
            return as_matrix(y, {group}, {channel}, {item, depth, height, width});
        };
        std::optional<Matrix> dy = by_pixels(problem.y);
        if (!dy) {
            Grid copy = recipe_.pack_images(problem.y, round_up(problem.y.channels(), vector_),
                                            problem.y.extents[width]);
            recipe_.note("a pass copies the gradient to channels last");
            copy.extents[channel] = problem.y.channels();
            dy = by_pixels(copy);
        }
        GemmProblem product{
            .a = {}, .b = {}, .d = {}, .epilogue = problem.epilogue, .memory = problem.memory};
        bool in_place = true;
        const auto as_output = [&](const Grid& grid) {
            const std::optional<Matrix> matrix = in_columns(grid, window);
            in_place = in_place && matrix;
            return matrix.value_or(Matrix{});
        };
        product.d = as_output(problem.w);
        std::ranges::transform(problem.operands, product.epilogue.operands.begin(), as_output);
        if (in_place) {
            add_product(std::move(product), problem, dy.value_or(Matrix{}), window);
            return;
        }
        Grid sums = reserve_filters(problem.w, sum_type(problem), window);
        product.d = as_output(sums);
        product.epilogue = identity_program(sums.dtype);
        add_product(std::move(product), problem, dy.value_or(Matrix{}), window);
        sums.extents = problem.w.extents;
        recipe_.steps.emplace_back(finishing_of(problem, sums));
        recipe_.note("a last pass brings the sums to the order of the filters");
    }

    const Gpu& gpu_;
    std::vector<ConvProblem> phases_;
    bool by_tma_;
    std::int64_t element_;
    /// The elements in one.
    std::int64_t vector_;
    Recipe recipe_;
    /// Of x, which all phases share.
    std::optional<Grid> copy_;
    /// If a row of taps is joined, the channels that each has in it.
    std::int64_t tap_channels_ = 0;
};

} // namespace

Recipe window_recipe(const Gpu& gpu, const ConvProblem& problem, Loader loader, void* workspace) {
    return WindowRecipe(gpu, problem, loader, workspace).build();
}

} // namespace tilework::detail::gpu
