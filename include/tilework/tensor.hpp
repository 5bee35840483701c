// Non-owning strided views of memory on a device.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "tilework/device.hpp"
#include "tilework/dtype.hpp"

namespace tilework {

/// A tensor's extents or strides.
class TILEWORK_API Dimensions {
public:
    static constexpr int max_rank = 8;

    Dimensions() = default;
    Dimensions(std::initializer_list<std::int64_t> values);
    explicit Dimensions(std::span<const std::int64_t> values);

    [[nodiscard]] int size() const { return size_; }
    [[nodiscard]] const std::int64_t* begin() const { return values_.data(); }
    [[nodiscard]] const std::int64_t* end() const { return begin() + size_; }
    std::int64_t operator[](int axis) const { return values_[static_cast<std::size_t>(axis)]; }
    std::int64_t& operator[](int axis) { return values_[static_cast<std::size_t>(axis)]; }
    void push_back(std::int64_t value);

    friend bool operator==(const Dimensions&, const Dimensions&) = default;

private:
    std::array<std::int64_t, max_rank> values_{};
    int size_ = 0;
};

/// "128×64", or "a scalar".
TILEWORK_API std::string to_string(const Dimensions& shape);

/// A view of memory that the caller keeps alive. Strides count elements and may be zero or negative.
/// 4-bit elements fill the low half of a byte first, and their strides must be 1 or even.
/// An operator writes only to the tensors that it calls outputs.
class TILEWORK_API Tensor {
public:
    /// Row-major and dense.
    Tensor(const void* data, DType dtype, const Dimensions& shape, Device device = {});
    Tensor(const void* data, DType dtype, const Dimensions& shape, const Dimensions& strides, Device device);

    [[nodiscard]] void* data() const { return data_; }
    [[nodiscard]] DType dtype() const { return dtype_; }
    [[nodiscard]] Device device() const { return device_; }
    [[nodiscard]] int rank() const { return shape_.size(); }
    [[nodiscard]] const Dimensions& shape() const { return shape_; }
    [[nodiscard]] const Dimensions& strides() const { return strides_; }
    [[nodiscard]] std::int64_t elements() const;

    /// The same memory with the last two axes exchanged.
    [[nodiscard]] Tensor transposed() const;

private:
    void* data_;
    DType dtype_;
    Device device_;
    Dimensions shape_;
    Dimensions strides_;
};

} // namespace tilework
