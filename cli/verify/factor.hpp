// A or B as the reference sees it: lines along K, each with its scales.
#pragma once

#include <cstdint>
#include <optional>

#include "tilework/gemm.hpp"

namespace tilework::cli {

/// The rows of A, or the columns of B. Their numbers run through the whole batch.
class Factor {
public:
    /// Where a line's elements and scales start.
    struct Line {
        std::int64_t offset;
        std::int64_t scale_offset;
    };

    /// `batch` is the shape of the call's batch. The scale must be one that `plan_gemm` has accepted.
    static Factor rows_of(const Tensor& a, const Scale& scale, const Dimensions& batch);
    static Factor columns_of(const Tensor& b, const Scale& scale, const Dimensions& batch);

    /// In each matrix.
    [[nodiscard]] std::int64_t lines() const { return shape_[shape_.size() - 2]; }
    [[nodiscard]] std::int64_t k() const { return shape_[shape_.size() - 1]; }
    [[nodiscard]] bool has_block_scales() const { return has_block_scales_; }
    /// Whether every matrix of the batch is the same.
    [[nodiscard]] bool is_shared() const { return values_.rank() <= 2 && (!scales_ || scales_->rank() <= 2); }

    [[nodiscard]] Line line(std::int64_t number) const;

    /// An element, times its block's scale.
    [[nodiscard]] double term(const Line& line, std::int64_t k) const;

    /// The scale that applies to the line's whole sum.
    [[nodiscard]] double scale(const Line& line) const;

private:
    /// Both tensors have K as their last axis, unless the scales are a vector or a scalar.
    Factor(const Tensor& values, const Scale& scale, const Dimensions& batch);

    Tensor values_;
    Dimensions shape_;
    double number_;
    std::optional<Tensor> scales_;
    Dimensions scale_shape_;
    /// The lines, and the elements along K, that share a scale.
    std::int64_t extent_ = 1;
    std::int64_t depth_ = 1;
    bool has_block_scales_ = false;
};

} // namespace tilework::cli
