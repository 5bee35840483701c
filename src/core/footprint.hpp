// The bytes that a strided view touches, and the overlap tests on them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/matrix.hpp"
#include "tilework/tensor.hpp"

namespace tilework::detail {

/// 4-bit elements count as their whole byte.
class Footprint {
public:
    /// No bytes.
    Footprint() = default;
    explicit Footprint(const Tensor& tensor);
    explicit Footprint(const Matrix& matrix);

    /// Adds an axis, up to a tensor's rank in all. `stride` counts elements.
    void repeat(std::int64_t extent, std::int64_t stride);

    [[nodiscard]] Span span() const { return span_; }

    /// Whether two elements have one address.
    [[nodiscard]] bool overlaps_itself() const;

    /// Whether the two share a byte. Views that interleave without touching do not.
    [[nodiscard]] bool overlaps(const Footprint& other) const;

private:
    struct Axis {
        /// In bytes, and not negative.
        std::int64_t stride;
        std::int64_t last;
    };

    Footprint(const void* data, DType dtype);

    [[nodiscard]] std::span<const Axis> axes() const { return {axes_.data(), rank_}; }

    std::intptr_t address_ = 0;
    int element_bits_ = 0;
    Span span_;
    /// Those with more than one element, by ascending stride.
    std::array<Axis, Dimensions::max_rank> axes_{};
    std::size_t rank_ = 0;
};

} // namespace tilework::detail
