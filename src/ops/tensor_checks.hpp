// Checks where the tensors of a call are: their device, their alignment and their overlap.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/matrix.hpp"
#include "tilework/tensor.hpp"

namespace tilework::detail {

/// "4×6", "a vector of 4" or "a scalar".
std::string shape_text(const Tensor& tensor);

/// "64, 8 and 1".
std::string strides_text(const Tensor& tensor);

/// Kernels write along rows, so a column-major output is better written as its transpose.
bool is_better_transposed(const Matrix& output);

/// Is shown every output, and then every input.
class TensorChecks {
public:
    /// A plan for a target has no addresses: they count only for their alignment.
    /// All tensors must be where the first input, which has this label, is.
    TensorChecks(std::string_view operation, const Tensor& first, const char* label, bool has_addresses)
        : operation_(operation), first_label_(label), memory_(first.device()), has_addresses_(has_addresses) {
    }

    /// The tensor and its label must outlive the checks.
    void output(const Tensor& tensor, const char* label);

    void input(const Tensor& tensor, std::string_view label) const;

    /// An input of the epilogue, which may also be exactly the first output.
    void operand(const Tensor& tensor, std::string_view label, bool is_first_output) const;

private:
    /// From the first byte to past the last. Few pairs of tensors need a closer look than this.
    struct Range {
        std::intptr_t begin;
        std::intptr_t end;
    };

    struct Output {
        const Tensor* tensor;
        const char* label;
        Range range;
    };

    static Range range_of(const Tensor& tensor);
    void check_place(const Tensor& tensor, std::string_view label) const;
    void keep_apart(const Tensor& tensor, Range range, std::string_view label, bool is_operand) const;

    /// GEMM has the most: D, preactivation, amax and the two sums.
    static constexpr std::size_t max_outputs = 5;

    std::string_view operation_;
    const char* first_label_;
    Device memory_;
    bool has_addresses_;
    std::array<Output, max_outputs> outputs_;
    std::size_t output_count_ = 0;
};

} // namespace tilework::detail
