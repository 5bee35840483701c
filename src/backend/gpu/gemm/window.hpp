// The factor of a convolution's product that is windows of images.
#pragma once

#include <string>

#include "backend/gpu/runtime.hpp"
#include "ops/conv/problem.hpp"
#include "tilework/kernel/loop/hopper_shape.hpp"

namespace tilework::detail {

/// A matrix for each group, with a row for each pixel of the output and `pitch` columns for each tap. It is A
/// in a forward convolution, and B in a weight gradient.
struct Window {
    Grid images;
    Geometry geometry;
    Spatial pixels;
    Spatial taps;
    std::int64_t pitch = 0;
    bool is_b = false;
    /// Of the channels that TMA loads from a pixel at a time. It is 0 for the other loops.
    int box_bytes = 0;

    [[nodiscard]] std::int64_t rows() const { return images.items() * pixels[0] * pixels[1] * pixels[2]; }
    [[nodiscard]] std::int64_t columns() const { return taps[0] * taps[1] * taps[2] * pitch; }
    /// What stands for it in a GemmProblem. Every mainloop could load that as it is.
    [[nodiscard]] Matrix shape() const;
    /// How many of the last axes the kernel must know. To keep kernels few, only TMA's have just one.
    [[nodiscard]] int axes() const;

    /// Why TMA cannot step through it; empty if it can.
    [[nodiscard]] std::string tma_obstacle() const;
    [[nodiscard]] kernel::TmaWindows for_tma(const gpu::Runtime& runtime, int box_rows,
                                             bool rounds_to_tf32) const;
    [[nodiscard]] kernel::WindowOperand for_threads() const;
};

namespace gpu {

kernel::GridView view_of(const Grid& grid);

} // namespace gpu
} // namespace tilework::detail
