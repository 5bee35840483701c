// The launches that a convolution comes to on a GPU. Each kind has a kernel of its own.
#pragma once

#include <memory>
#include <variant>

#include "backend/backend.hpp"
#include "backend/gpu/gemm/window.hpp"
#include "tilework/kernel/ops/conv_arguments.hpp"

namespace tilework::detail::gpu {

/// Copies a grid to one with more channels or a greater width, where it puts zeros. The channels of `to` are
/// contiguous. They are whole vectors, or a power of two that makes each line along the width whole vectors.
struct Packing {
    Grid from;
    Grid to;
    /// The pixels of zeros at the start of each line.
    std::int64_t lead = 0;
};

/// Either direction of a convolution with narrow groups. The output's columns are the channels of all groups.
struct DepthwiseInputs {
    /// Of tap sets, as DepthwiseArguments has it.
    Window window;
    /// The filters, or the output's gradient.
    Grid other;
    std::int64_t group_columns = 0;
    kernel::DepthwiseShape shape;

    [[nodiscard]] std::int64_t columns() const { return window.images.groups() * group_columns; }
    [[nodiscard]] std::int64_t stretches_in_line() const {
        return kernel::divide_up<std::int64_t>(window.pixels.back(), shape.pixels);
    }
    [[nodiscard]] std::int64_t stretches() const {
        return window.rows() / window.pixels.back() * stretches_in_line();
    }
};

struct DepthwiseForward : DepthwiseInputs {
    Matrix d;
    Program epilogue;
};

struct DepthwiseGradient : DepthwiseInputs {
    /// Dense, with a row for each term of each tap set.
    Matrix sums;
};

using ConvStep = std::variant<Packing, GemmProblem, DepthwiseForward, DepthwiseGradient>;

/// Null unless the step is a product over windows.
inline const GemmProblem* as_product(const ConvStep& step) {
    const auto* product = std::get_if<GemmProblem>(&step);
    return product != nullptr && product->window ? product : nullptr;
}

std::shared_ptr<const KernelFor<Packing>> make_kernel(const Gpu& gpu, const Packing& step);
std::shared_ptr<const KernelFor<DepthwiseForward>> make_kernel(const Gpu& gpu, const DepthwiseForward& step);
std::shared_ptr<const KernelFor<DepthwiseGradient>> make_kernel(const Gpu& gpu,
                                                                const DepthwiseGradient& step);

} // namespace tilework::detail::gpu
