// Tensors that own their memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "arrays/elements.hpp"

namespace tilework::cli {

enum class Order : std::uint8_t { row_major, column_major };

/// A dense tensor in host memory. Copies share the memory.
class Array {
public:
    /// The elements are uninitialised.
    Array(DType dtype, const Dimensions& shape, Order order = Order::row_major);

    [[nodiscard]] const Tensor& tensor() const { return tensor_; }
    [[nodiscard]] const Buffer& memory() const { return memory_; }

    /// The same values in another type, each rounded as `store` does.
    [[nodiscard]] Array converted_to(DType dtype) const;

    [[nodiscard]] Array in_row_major_order() const;

    /// Fills it with NaN or an unlikely integer, so that an element which is never written cannot pass for a
    /// result.
    void poison() const;

private:
    Order order_;
    Buffer memory_;
    Tensor tensor_;
};

/// Throws InvalidArgument, instead of overflowing, for a shape that no memory could hold.
std::size_t dense_bytes(DType dtype, const Dimensions& shape);

/// "128×64 bf16"
std::string shape_and_type(const Tensor& tensor);

} // namespace tilework::cli
