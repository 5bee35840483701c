// A forward convolution or a weight gradient as a product for the mainloop.
#pragma once

#include <optional>

#include "backend/cpu/conv/windows.hpp"
#include "backend/cpu/gemm/epilogue.hpp"
#include "backend/cpu/gemm/variants.hpp"

namespace tilework::detail::cpu {

/// Each group is one matrix of the batch. Forward, K is the terms of a window; for the weights, it is the
/// pixels of all images. D's columns are the side of the output that is closer in memory.
class ConvProduct {
public:
    explicit ConvProduct(const ConvProblem& problem);
    /// Its views refer to its members.
    ConvProduct(const ConvProduct&) = delete;
    ConvProduct& operator=(const ConvProduct&) = delete;

    [[nodiscard]] const GemmProblem& gemm() const { return gemm_; }
    [[nodiscard]] const Views& views() const { return views_; }
    [[nodiscard]] Workload workload(Variant variant) const;

    /// What the GEMM's cost model leaves out: an output that is written in short runs, or an element at a
    /// time.
    [[nodiscard]] double scattering_cycles() const;

    /// Whether a factor is copied an element at a time.
    [[nodiscard]] bool has_scattered_images() const;
    [[nodiscard]] bool has_scattered_others() const;

private:
    /// With the axes in `order` as the rows.
    void set_output(const ConvProblem& problem, const AxisOrder& order, std::size_t columns);

    /// Of x, and of w or y. A problem without terms has neither.
    std::optional<Windows> images_;
    std::optional<Windows> others_;
    Folds folds_;
    GemmProblem gemm_;
    Views views_;
};

} // namespace tilework::detail::cpu
