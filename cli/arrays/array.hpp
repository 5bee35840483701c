// Tensors that own their memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "arrays/elements.hpp"

namespace tilework::cli {

enum class Order : std::uint8_t { row_major, column_major };

/// A tensor in host memory, dense unless `columns_from` made it. Copies share the memory.
class Array {
public:
    /// The elements are uninitialised.
    Array(DType dtype, const Dimensions& shape, Order order = Order::row_major);
    /// In memory that exists, such as a mapped file.
    Array(std::shared_ptr<std::byte> memory, DType dtype, const Dimensions& shape, Order order);

    [[nodiscard]] const Tensor& tensor() const { return tensor_; }
    [[nodiscard]] std::span<std::byte> memory() const { return {memory_.get(), bytes_}; }

    /// A row-major matrix without its first columns, in the same memory.
    [[nodiscard]] Array columns_from(std::int64_t first) const;

    /// The same values in another type, each rounded as `store` does.
    [[nodiscard]] Array converted_to(DType dtype) const;

    [[nodiscard]] Array in_row_major_order() const;

    /// Fills it with NaN or an unlikely integer, so that an element which is never written cannot pass for a
    /// result.
    void poison() const;

private:
    Order order_;
    std::size_t bytes_;
    std::shared_ptr<std::byte> memory_;
    Tensor tensor_;
};

/// Throws InvalidArgument, instead of overflowing, for a shape that no memory could hold.
std::size_t dense_bytes(DType dtype, const Dimensions& shape);

/// Those of a row-major tensor, after the same check.
Dimensions dense_strides(DType dtype, const Dimensions& shape);

/// "128×64 bf16"
std::string shape_and_type(const Tensor& tensor);

} // namespace tilework::cli
