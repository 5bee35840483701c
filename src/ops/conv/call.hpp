// A call for a convolution or one of its gradients, checked.
#pragma once

#include "ops/call.hpp"
#include "ops/conv/problem.hpp"
#include "tilework/conv.hpp"

namespace tilework::detail {

class ConvCall final : public Call {
public:
    static constexpr std::string_view planned_options = "geometry, or for another form of epilogue";

    /// The tensors are in the order of the public function for `direction`. Throws InvalidArgument or
    /// Unsupported for what no device could run.
    ConvCall(Direction direction, const Tensor& first, const Tensor& second, const Tensor& output,
             const ConvOptions& options);

    [[nodiscard]] const ConvProblem& problem() const { return problem_; }

    [[nodiscard]] std::string_view operation() const override { return operation_; }
    [[nodiscard]] Device memory() const override { return problem_.memory; }
    [[nodiscard]] bool is_empty() const override { return problem_.output().elements() == 0; }
    [[nodiscard]] std::vector<std::int64_t> form() const override;
    [[nodiscard]] std::string summary() const override;
    [[nodiscard]] bool touches(const Footprint& footprint) const override;
    [[nodiscard]] std::vector<Offer> offers(const Request& request) const override;
    void run(const Choice& choice, Stream stream, void* workspace) const override;

private:
    std::string_view operation_;
    ConvProblem problem_;
};

} // namespace tilework::detail
