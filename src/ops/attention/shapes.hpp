// How attention's tensors fit one another, and the grids that they make.
#pragma once

#include "core/text.hpp"
#include "ops/attention/problem.hpp"
#include "tilework/attention.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {

class AttentionShapes {
public:
    /// Throws for inputs that do not fit. It refers to its arguments.
    AttentionShapes(std::string_view operation, const Tensor& q, const Tensor& k, const Tensor& v,
                    const AttentionOptions& options);

    [[nodiscard]] Dimensions output() const { return like_q(v_.shape()[v_.rank() - 1]); }
    [[nodiscard]] Dimensions lse() const;
    /// With the batch and the heads that they broadcast to.
    [[nodiscard]] Dimensions like_q(std::int64_t head_size) const;
    [[nodiscard]] Dimensions like_k(std::int64_t head_size) const;

    /// The tensors that options alone name are in it; the others are left to the functions below.
    [[nodiscard]] AttentionProblem problem() const;
    [[nodiscard]] Grid query_grid(const Tensor& tensor, const char* label) const;
    [[nodiscard]] Grid key_grid(const Tensor& tensor, const char* label) const;
    [[nodiscard]] Grid lse_grid(const Tensor& tensor, const char* label) const;

    template <class... Parts>
    [[noreturn]] void refuse(const Parts&... parts) const {
        throw InvalidArgument(text(operation_, ": ", parts...));
    }

private:
    void check_indices(const std::optional<Tensor>& tensor, const char* label, int rank) const;
    void check_ranks() const;
    void find_batch();
    void find_heads();
    [[nodiscard]] std::int64_t keys() const;
    [[nodiscard]] Grid grid(const Tensor& tensor, const Dimensions& shape, bool packed,
                            const char* label) const;
    [[nodiscard]] Grid mask_grid(const Tensor& mask) const;
    [[nodiscard]] kernel::Band band() const;

    std::string_view operation_;
    const Tensor& q_;
    const Tensor& k_;
    const Tensor& v_;
    const AttentionOptions& options_;
    bool packed_queries_;
    bool packed_keys_;
    /// The axes before the heads. With lengths or pages it is one axis, which counts the sequences.
    Dimensions batch_;
    bool has_heads_ = true;
    std::int64_t heads_ = 1;
    std::int64_t key_heads_ = 1;
};

} // namespace tilework::detail
