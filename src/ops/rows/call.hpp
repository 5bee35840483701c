// A call for softmax or a norm, checked.
#pragma once

#include "ops/call.hpp"
#include "ops/rows/problem.hpp"
#include "tilework/rows.hpp"

namespace tilework::detail {

class RowCall final : public Call {
public:
    /// What a plan is made for, beyond the tensors.
    static constexpr std::string_view planned_options = "operands";

    /// Throws InvalidArgument or Unsupported for what no device could run.
    RowCall(RowFunction function, const Tensor& x, const Tensor& y, const RowOptions& options);

    [[nodiscard]] std::string_view operation() const override { return name_of(problem_.function); }
    [[nodiscard]] Device memory() const override { return problem_.memory; }
    [[nodiscard]] bool is_empty() const override { return problem_.y.elements() == 0; }
    [[nodiscard]] std::vector<std::int64_t> form() const override;
    [[nodiscard]] std::string summary() const override;
    [[nodiscard]] bool touches(const Footprint& footprint) const override;
    [[nodiscard]] std::vector<Offer> offers(const Request& request) const override;
    void run(const Choice& choice, Stream stream, void* workspace) const override;

private:
    RowProblem problem_;
};

} // namespace tilework::detail
