// A whole GEMM call, checked: the problems that a back end runs, and what is left to do beside them.
#pragma once

#include <vector>

#include "ops/call.hpp"
#include "ops/gemm/batches.hpp"
#include "ops/gemm/sinks.hpp"

namespace tilework::detail {

struct GemmCall final : Call, RepeatedProblem {
    /// The reductions of an output with no elements, which no kernel for that output would write.
    std::vector<Tensor> zeroed = {};

    [[nodiscard]] std::string_view operation() const override { return "gemm"; }
    [[nodiscard]] Device memory() const override { return problem.memory; }
    [[nodiscard]] bool is_empty() const override { return problem.m() == 0 || problem.n() == 0; }
    [[nodiscard]] std::vector<std::int64_t> form() const override;
    [[nodiscard]] std::string summary() const override;
    [[nodiscard]] std::vector<std::string> notes() const override;
    [[nodiscard]] bool touches(const Footprint& footprint) const override;
    [[nodiscard]] std::vector<Offer> offers(const Request& request) const override;
    void prepare(const Choice& choice) const override;
    void run(const Choice& choice, Stream stream, void* workspace) const override;
};

/// `offsets` is null without groups. Throws InvalidArgument or Unsupported for what no device could run.
GemmCall check_call(const Tensor& a, const Tensor& b, const Tensor* offsets, const Tensor& d,
                    const GemmOptions& options, std::span<const Tap> taps = {});

} // namespace tilework::detail
