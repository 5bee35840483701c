// Checks where the tensors of a call are: their device, their alignment and their overlap.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tilework/tensor.hpp"

namespace tilework::detail {

/// Is shown every output, and then every input.
class TensorChecks {
public:
    /// A plan for a target has no addresses: they count only for their alignment.
    TensorChecks(Device memory, bool has_addresses) : memory_(memory), has_addresses_(has_addresses) {}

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

    /// D, preactivation, amax and the two sums.
    static constexpr std::size_t max_outputs = 5;

    Device memory_;
    bool has_addresses_;
    std::array<Output, max_outputs> outputs_;
    std::size_t output_count_ = 0;
};

} // namespace tilework::detail
