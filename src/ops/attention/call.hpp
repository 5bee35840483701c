// A call for attention or its gradients, checked.
#pragma once

#include "ops/attention/problem.hpp"
#include "ops/call.hpp"
#include "tilework/attention.hpp"

namespace tilework::detail {

class AttentionCall final : public Call {
public:
    static constexpr std::string_view planned_options = "masks";

    /// Throws InvalidArgument or Unsupported for what no device could run. `gradients` may be null.
    AttentionCall(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& o,
                  const AttentionGradients* gradients, const AttentionOptions& options);

    [[nodiscard]] std::string_view operation() const override { return operation_; }
    [[nodiscard]] Device memory() const override { return problem_.memory; }
    [[nodiscard]] bool is_empty() const override;
    [[nodiscard]] std::vector<std::int64_t> form() const override;
    [[nodiscard]] std::string summary() const override;
    [[nodiscard]] std::vector<std::string> notes() const override;
    [[nodiscard]] bool touches(const Footprint& footprint) const override;
    [[nodiscard]] std::vector<Offer> offers(const Request& request) const override;
    void run(const Choice& choice, Stream stream, void* workspace) const override;

private:
    [[nodiscard]] std::int64_t parts() const { return problem_.q.extents[0] * problem_.q.extents[1]; }

    std::string_view operation_;
    AttentionProblem problem_;
};

} // namespace tilework::detail
