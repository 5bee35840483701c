// The axes of a GEMM call, and tensors seen along them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/matrix.hpp"
#include "ops/tensor_checks.hpp"
#include "tilework/tensor.hpp"

namespace tilework::detail {

/// A matrix for each index of a call's batch axes.
struct MatrixStack {
    Matrix matrix;
    Dimensions batch_strides;

    friend bool operator==(const MatrixStack&, const MatrixStack&) = default;
};

/// The axis that offsets divide among groups.
enum class Cut : std::uint8_t { none, m, n, k };

/// Every call is `batch` products of m×k by k×n.
struct GemmShape {
    /// With groups, their number.
    Dimensions batch;
    std::int64_t m = 1;
    /// Of the product, so twice D's if gated.
    std::int64_t n = 1;
    std::int64_t k = 0;
    /// D lacks the axis of a factor that is a vector.
    bool a_is_vector = false;
    bool b_is_vector = false;
    bool gated = false;
    Cut cut = Cut::none;

    /// Throws InvalidArgument if the factors do not fit each other.
    GemmShape(const Tensor& a, const Tensor& b, bool is_gated);

    [[nodiscard]] std::int64_t output_columns() const { return gated ? n / 2 : n; }

    /// The shape of an output with so many columns.
    [[nodiscard]] Dimensions output(std::int64_t columns) const;

    /// Whether the groups divide one matrix D among them.
    [[nodiscard]] bool groups_share_output() const { return cut == Cut::m || cut == Cut::n; }

    /// Broadcasts the tensor against an output with so many columns.
    [[nodiscard]] MatrixStack like_output(const Tensor& tensor, std::string_view label,
                                          std::int64_t columns) const;

    /// Broadcasts the tensor against `batch` matrices of this size.
    [[nodiscard]] MatrixStack stack(const Tensor& tensor, std::string_view label, std::int64_t rows,
                                    std::int64_t columns) const;
};

/// The same elements with a new axis of one element before `axis`.
Tensor with_unit_axis(const Tensor& tensor, int axis);

} // namespace tilework::detail
